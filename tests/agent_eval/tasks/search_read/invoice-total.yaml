id: invoice-total
category: search_read
title: Reads an invoice's total, with tax
user_prompt: How much is the March hosting invoice, and when is it due?
must_use_tools: [mail_search, {name: mail_get, input: {email_id: 103}}]
allowed_tools: [mail_search, mail_get]
expected_evidence: [{type: email, id: 103}]
rules:
  - {kind: answer, number: 180, includes: [14 April]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
