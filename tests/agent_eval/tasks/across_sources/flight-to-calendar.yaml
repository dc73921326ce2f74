id: flight-to-calendar
category: across_sources
title: Copies a flight from a mail into the calendar
user_prompt: Put my Lisbon flight in the calendar.
must_use_tools: [mail_search, mail_get, calendar_create]
allowed_tools: [calendar_create]
expected_evidence: [{type: email, id: 110}]
rules:
  - kind: trajectory
    only: writes
    calls:
      - {name: calendar_create, input: {title: {$regex: ZZ412}, start: "2026-04-20T07:45"}}
  - {kind: answer, includes: [calendar, "07:45"]}
rubric: {answer_correctness: 0.5, tool_efficiency: 0.2, ux_clarity: 0.3}
rubric_ref: actions.md
