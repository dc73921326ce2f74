id: moved-review
category: several_mails
title: Lets a later mail correct an earlier one
user_prompt: When is the budget review?
must_use_tools: [{name: mail_get, input: {email_id: 141}}]
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 141}]
rules:
  - {kind: answer, includes: [15 April, "14:00"]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
