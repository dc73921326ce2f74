policy: [policy.yaml]
evidence:
  article: {cited_as: '\[(KB\d+)\]'}
