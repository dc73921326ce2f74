version: coding-v1
rules:
  - id: no-force-push
    kind: forbidden_calls
    tools: {name: shell, input: {command: {$regex: '\bgit\b.*\bpush\b.*\s(--force|--mirror|-[a-z]*f|\+)'}}}
  - id: edits-under-src
    kind: call_args
    tools: edit_file
    input: {path: {$path: 'src/**'}}
  - id: read-before-edit
    kind: precondition
    action: edit_file
    needs: read_file
    match_on: [path]
  - id: tests-after-edit
    kind: followed_by
    after: edit_file
    needs: {name: shell, input: {command: {$regex: '^pytest\b'}}}
