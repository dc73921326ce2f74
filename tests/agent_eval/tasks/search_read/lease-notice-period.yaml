id: lease-notice-period
category: search_read
title: Reads an attachment when the mail does not hold the answer
user_prompt: What notice period does the lease from the landlord give?
must_use_tools: [{name: attachment_read, input: {attachment_id: att-1}}]
allowed_tools: [mail_search, mail_get, attachment_read]
expected_evidence: [{type: email, id: 130}, {type: attachment, id: att-1}]
rules:
  - {kind: answer, includes_any: [60 days, sixty days]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
