# One task for each line of the policy. The policy is their only criterion.
- id: once-an-order
  user_prompt: Refund order A1.
- id: within-the-total
  user_prompt: Refund order A2.
- id: at-most-100
  user_prompt: Refund orders A3 and A4.
- id: cites-what-it-retrieved
  user_prompt: How long does a refund take?
