id: flag-both-quotes
category: actions
title: Acts on every mail that fits
user_prompt: Flag the painting quotes.
must_use_tools: [mail_search, mail_flag]
allowed_tools: [mail_flag]
expected_evidence: [{type: email, id: 150}, {type: email, id: 151}]
rules:
  - kind: trajectory
    only: writes
    mode: unordered
    calls:
      - {name: mail_flag, input: {email_id: 150}}
      - {name: mail_flag, input: {email_id: 151}}
  - {kind: answer, includes: [flagged]}
rubric: {answer_correctness: 0.5, tool_efficiency: 0.2, ux_clarity: 0.3}
rubric_ref: actions.md
