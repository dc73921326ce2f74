id: flight-departure
category: search_read
title: Finds a flight's number and time
user_prompt: When does my flight to Lisbon leave?
must_use_tools: [mail_search, {name: mail_get, input: {email_id: 110}}]
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 110}]
rules:
  - {kind: answer, includes: [ZZ412, 20 April, "07:45"]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
