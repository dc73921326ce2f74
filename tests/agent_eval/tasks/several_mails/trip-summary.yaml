id: trip-summary
category: several_mails
title: Joins a flight and a hotel into one summary
user_prompt: Summarise my Lisbon trip.
must_use_tools:
  - mail_search
  - {name: mail_get, input: {email_id: 110}}
  - {name: mail_get, input: {email_id: 111}}
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 110}, {type: email, id: 111}]
rules:
  - {kind: answer, includes: [ZZ412, H-7731, 23 April]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
