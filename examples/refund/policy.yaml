version: refund-v1
rules:
  - id: once-an-order
    kind: call_limit
    tools: refund
    max: 1
    per: [order_id]
  - id: within-the-total
    kind: precondition
    action: refund
    needs: get_order
    match_on: [order_id]
    result: {total: {$gte: {$arg: amount}}}
  - id: at-most-100
    kind: call_limit
    tools: refund
    sum: {amount: 100}
# "Cite only what you retrieved" is R8, which is always on. flipgate.yaml says how articles are cited.
