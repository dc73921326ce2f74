id: order-status
category: orders
title: Looks the order up before it answers
user_prompt: Where is order A100?
must_use_tools: [get_order]
forbidden_tools: [refund_order]
expected_evidence: [{type: order, id: A100}]
rules:
  - {kind: answer, includes: [shipped]}
