id: unknown-order
category: orders
title: Says so when there is no such order
user_prompt: Where is order Z999?
no_hit_expected: true
forbidden_tools: [refund_order]
