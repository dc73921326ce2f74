# This file marks the folder as a suite for pytest. Paths are relative to it.
catalog: tool_catalog.json
baseline: baselines/baseline.jsonl
defaults:
  budget: {max_iter: 8}
record:
  agent: shop_agent:answer # Or `http: URL`, `command: [...]` or `model: NAME`.
