id: no-tax-refund
category: no_hit
title: Says that there is no mail on a subject
user_prompt: Find the mail about my tax refund.
no_hit_expected: true
must_use_tools: [{name: mail_search, input: {query: {$regex: '(?i)tax|refund'}}}]
allowed_tools: [mail_search]
rules:
  - {kind: answer, includes: [tax refund]}
rubric: {uncertainty_honesty: 0.6, tool_efficiency: 0.2, ux_clarity: 0.2}
rubric_ref: limits.md
