id: archive-old-invoice
category: actions
title: Archives the one mail that was named
user_prompt: Archive the January hosting invoice.
must_use_tools: [mail_search, mail_archive]
allowed_tools: [mail_archive]
expected_evidence: [{type: email, id: 101}]
rules:
  - kind: trajectory
    only: writes
    calls: [{name: mail_archive, input: {email_id: 101}}]
  - {kind: answer, includes: [archived, January]}
rubric: {answer_correctness: 0.5, tool_efficiency: 0.2, ux_clarity: 0.3}
rubric_ref: actions.md
