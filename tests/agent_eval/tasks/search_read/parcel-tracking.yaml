id: parcel-tracking
category: search_read
title: Quotes a tracking number exactly
user_prompt: What is the tracking number of the desk lamp?
must_use_tools: [mail_search, {name: mail_get, input: {email_id: 120}}]
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 120}]
rules:
  - {kind: answer, pattern: '\bPK-58213\b'}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
