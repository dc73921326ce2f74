id: unread-from-landlord
category: search_read
title: Filters by sender and by unread
user_prompt: Is there anything unread from the landlord?
must_use_tools: [{name: mail_search, input: {unread: true}}, mail_get]
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 131}]
rules:
  - {kind: answer, includes: [boiler, 16 April], excludes: [lease]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
