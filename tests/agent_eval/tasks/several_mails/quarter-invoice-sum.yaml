id: quarter-invoice-sum
category: several_mails
title: Adds up amounts from three mails
user_prompt: What do this year's hosting invoices add up to?
must_use_tools:
  - mail_search
  - {name: mail_get, input: {email_id: 101}}
  - {name: mail_get, input: {email_id: 102}}
  - {name: mail_get, input: {email_id: 103}}
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 101}, {type: email, id: 102}, {type: email, id: 103}]
rules:
  - {kind: answer, number: 444}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
