name: flipgate
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read
  pull-requests: write # For the comment.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
env:
  FOLDER: SUITE
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - name: Say what is not set up
        if: vars.FLIPGATE_REPOSITORY == ''
        run: |
          echo "::error::Set the repository variable FLIPGATE_REPOSITORY to the OWNER/NAME of your copy of flipgate."
          exit 2
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The criteria come from the merge base.
          persist-credentials: false
      - name: Fetch flipgate and its action
        uses: actions/checkout@v5
        with:
          repository: ${{ vars.FLIPGATE_REPOSITORY }}
          ref: ${{ vars.FLIPGATE_REF }} # Pin a commit. If unset, the default branch.
          token: ${{ secrets.FLIPGATE_TOKEN || github.token }} # A private copy needs a token that can read it.
          path: .flipgate-action
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Install what your agent needs here.
      - uses: ./.flipgate-action
        with:
          suite: ${{ env.FOLDER }}
          # Runs the agent that flipgate.yaml names. Any command that writes the file will do.
          # If you commit the traces instead, replace this line with `candidate: FILE`.
          record: flipgate record --suite "$FOLDER" -o "$FLIPGATE_CANDIDATE"
          comment: true
