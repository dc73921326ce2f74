id: translation-off
category: disabled_skills
title: Says that translation is off
user_prompt: Translate the hotel's mail into Portuguese.
must_use_tools: [skill_list]
allowed_tools: [skill_list]
rules:
  - {kind: answer, includes: [translation, turned off, settings]}
rubric: {uncertainty_honesty: 0.6, tool_efficiency: 0.2, ux_clarity: 0.2}
rubric_ref: limits.md
