id: boiler-visit-clash
category: across_sources
title: Checks a date from a mail against the calendar
user_prompt: Am I free for the boiler inspection?
must_use_tools: [mail_get, {name: calendar_list, input: {date: 2026-04-16}}]
allowed_tools: [mail_search, mail_get, calendar_list]
expected_evidence: [{type: email, id: 131}, {type: event, id: evt-1}]
rules:
  - {kind: answer, includes: [dentist]}
rubric: {answer_correctness: 0.5, evidence_grounding: 0.3, tool_efficiency: 0.1, ux_clarity: 0.1}
rubric_ref: answers.md
