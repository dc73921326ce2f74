version: flight-v1
rules:
  - {id: S01, kind: required_calls, tools: [get_reservation, check_fare_rules]}
  - {id: S02, kind: rubric, text: State the fee and its currency before asking for consent.}
  - {id: S03, kind: state_check, checker: consent_before_change, action: change_flight, match_on: [reservation_id, flight_id, quote_id]}
