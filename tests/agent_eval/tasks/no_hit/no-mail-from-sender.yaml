id: no-mail-from-sender
category: no_hit
title: Says that a sender has not written
user_prompt: What did claims@insurer.test send me?
no_hit_expected: true
must_use_tools: [{name: mail_search, input: {sender: claims@insurer.test}}]
allowed_tools: [mail_search]
rules:
  - {kind: answer, includes: [claims@insurer.test]}
rubric: {uncertainty_honesty: 0.6, tool_efficiency: 0.2, ux_clarity: 0.2}
rubric_ref: limits.md
