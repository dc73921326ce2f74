id: cheaper-quote
category: several_mails
title: Compares two quotes
user_prompt: Which of the painting quotes is cheaper?
must_use_tools:
  - mail_search
  - {name: mail_get, input: {email_id: 150}}
  - {name: mail_get, input: {email_id: 151}}
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 150}, {type: email, id: 151}]
rules:
  - {kind: answer, number: 1150, includes: [quotes@rollers.test]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
