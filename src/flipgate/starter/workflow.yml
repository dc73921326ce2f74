name: flipgate
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The criteria come from the merge base.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install flipgate
        env:
          SOURCE: ${{ vars.FLIPGATE_SOURCE }}
        run: pip install "${SOURCE:?Set the repository variable FLIPGATE_SOURCE to the git URL of flipgate}"
      # Add a step here that records your agent to SUITE/runs/candidate.jsonl, or commit that file.
      - name: Compare with the baseline
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          APPROVED: ${{ contains(github.event.pull_request.labels.*.name, 'approve-criteria') && 'yes' || '' }}
        run: flipgate compare SUITE/runs/candidate.jsonl --suite SUITE --base-ref "$BASE" ${APPROVED:+--approve-criteria}
