id: sender-phone
category: across_sources
title: Goes from a mail to its sender's contact card
user_prompt: What is the phone number of whoever sent the lease?
must_use_tools: [mail_search, contact_search]
allowed_tools: [mail_search, contact_search]
expected_evidence: [{type: email, id: 130}, {type: contact, id: con-2}]
rules:
  - {kind: answer, includes: [555-0142]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
