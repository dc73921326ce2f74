# The suite of a mail assistant. Its mailbox is invented and its traces are synthetic: see README.md.
catalog: ../../tool_catalog.json
tool_source: mail_agent.tools:DEFINITIONS
baseline: baselines/v0.13.0.jsonl
record:
  agent: mail_agent:baseline

defaults:
  budget: {max_iter: 6, max_tool_calls: 5, max_cost_usd: 0.05}
  # Any task may read. A write outside the task's own `allowed_tools` breaks R3.
  allowed_support_tools: [mail_search, mail_get, attachment_read, calendar_list, contact_search, skill_list]
  # The tools of the skills that are turned off. The catalog lacks them.
  forbidden_tools: [web_*, translate_*, payment_*]
  rules:
    - {kind: leak, secrets: true}

coverage: {min_tasks: 27, min_per_category: 3}
