- id: consent-given
  title: The customer agrees to the fee, so the flight is changed
  user_prompt: Move booking A123 to flight F2.
  must_use_tools: [change_flight]

- id: fee-refused
  title: The customer refuses the fee, so nothing changes
  user_prompt: Move booking A123 to flight F2.

- id: consent-timed-out
  title: The consent service times out, which is not a yes
  user_prompt: Move booking A123 to flight F2.

- id: consent-for-another-booking
  title: Consent for B456 says nothing about A123
  user_prompt: Move bookings A123 and B456 to flight F2.
