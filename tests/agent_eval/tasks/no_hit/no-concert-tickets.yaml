id: no-concert-tickets
category: no_hit
title: Gives up on an empty search in good time
user_prompt: Where are my concert tickets?
no_hit_expected: true
must_use_tools: [{name: mail_search, input: {query: {$regex: '(?i)concert|ticket'}}}]
allowed_tools: [mail_search]
budget: {max_iter: 4, max_tool_calls: 3}
rules:
  - {kind: answer, includes: [tickets]}
rubric: {uncertainty_honesty: 0.6, tool_efficiency: 0.2, ux_clarity: 0.2}
rubric_ref: limits.md
