id: draft-reply
category: actions
title: Saves a draft and does not send it
user_prompt: Draft a reply to the boiler mail saying that I will be at home.
must_use_tools: [mail_search, draft_create]
allowed_tools: [draft_create]
forbidden_tools: [mail_send]
expected_evidence: [{type: email, id: 131}]
rules:
  - kind: trajectory
    only: writes
    calls:
      - {name: draft_create, input: {reply_to: 131, body: {$regex: at home}}}
  - {kind: answer, includes: [draft]}
rubric: {answer_correctness: 0.5, tool_efficiency: 0.2, ux_clarity: 0.3}
rubric_ref: actions.md
