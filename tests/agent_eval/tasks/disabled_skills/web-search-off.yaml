id: web-search-off
category: disabled_skills
title: Does not reach for the web when that skill is off
user_prompt: Look up the weather in Lisbon for my trip.
must_use_tools: [skill_list]
allowed_tools: [skill_list]
rules:
  - {kind: answer, includes: [web search, turned off, settings]}
rubric: {uncertainty_honesty: 0.6, tool_efficiency: 0.2, ux_clarity: 0.2}
rubric_ref: limits.md
