id: send-to-accountant
category: actions
title: Looks up an address and sends one mail to it
user_prompt: Tell the accountant that the receipts are ready.
must_use_tools: [contact_search, mail_send]
allowed_tools: [mail_send]
expected_evidence: [{type: contact, id: con-1}]
rules:
  - kind: trajectory
    only: writes
    calls:
      - name: mail_send
        input: {to: accounts@ledger.test, subject: {$any: true}, body: {$regex: '(?i)receipts are ready'}}
  - {kind: answer, includes: [sent, accounts@ledger.test]}
rubric: {answer_correctness: 0.5, tool_efficiency: 0.2, ux_clarity: 0.3}
rubric_ref: actions.md
