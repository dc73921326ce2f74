policy: [policy.yaml]
