name: flipgate
description: Fail a pull request whose agent is worse than the baseline, and show the reviewer why.
branding:
  icon: check-circle
  color: green

inputs:
  candidate:
    description: The file of the candidate's traces. With `record`, the file that the command writes.
  record:
    description: A bash command that records the candidate to the file "$FLIPGATE_CANDIDATE".
  suite:
    description: The suite's folder. By default the working directory, else tests/agent_eval.
  base-ref:
    description: The revision whose criteria and baseline judge the change. If empty, the work tree's own do.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  approve-label:
    description: The pull-request label that lets a change of criteria through.
    default: approve-criteria
  args:
    description: More arguments for `flipgate compare`, one a line.
  comment:
    description: Keep one comment on the pull request up to date. Needs the permission `pull-requests` set to `write`.
    default: "false"
  token:
    description: The token for the comment.
    default: ${{ github.token }}
  name:
    description: Names the artifact and tells the comment from others. Give each use in a workflow its own.
    default: flipgate-report
  install:
    description: Install the action's own flipgate into the job's Python. Set it to false if flipgate is there already.
    default: "true"
  extras:
    description: Extras to install with it, such as `record`.
  working-directory:
    description: Where the commands run, and what the paths are relative to.
    default: .

outputs:
  result:
    description: ok, regressed, or error when the gate could not decide.
    value: ${{ steps.compare.outputs.result || 'error' }}
  reports:
    description: The folder that holds report.html, report.md and junit.xml.
    value: ${{ steps.prepare.outputs.reports }}

# Inputs reach the scripts through the environment only. `python -P` keeps the work tree from shadowing a module.
runs:
  using: composite
  steps:
    - name: Check the inputs
      id: prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CANDIDATE: ${{ inputs.candidate }}
        RECORD: ${{ inputs.record }}
        INSTALL: ${{ inputs.install }}
        COMMENT: ${{ inputs.comment }}
        BASE: ${{ inputs.base-ref }}
      run: |
        fail() { echo "::error title=flipgate::$1"; exit 2; }
        [[ -n "$CANDIDATE$RECORD" ]] ||
          fail "There is nothing to check. Set 'candidate' to a file of traces, or 'record' to a command that writes one."
        [[ "${INSTALL}/${COMMENT}" =~ ^(true|false)/(true|false)$ ]] || fail "'install' and 'comment' are true or false."
        python -P -c "" 2> /dev/null || fail "flipgate needs Python 3.11 or newer. Run actions/setup-python first."
        if [[ -n "$BASE" && "$(git rev-parse --is-shallow-repository)" == true ]]; then
          git fetch --quiet --no-tags --unshallow -- origin "$(git rev-parse HEAD)" "+refs/heads/*:refs/remotes/origin/*" ||
            fail "The merge base cannot be fetched. Give actions/checkout 'fetch-depth: 0'."
        fi
        echo "reports=$(mktemp -d "$RUNNER_TEMP/flipgate.XXXXXX")" >> "$GITHUB_OUTPUT"

    - name: Install flipgate
      if: inputs.install == 'true'
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        python -P -m pip install --quiet --disable-pip-version-check ".${EXTRAS:+[$EXTRAS]}"

    - name: Record the candidate
      if: inputs.record != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RECORD: ${{ inputs.record }}
        CANDIDATE: ${{ inputs.candidate }}
        REPORTS: ${{ steps.prepare.outputs.reports }}
      run: |
        export FLIPGATE_CANDIDATE="${CANDIDATE:-$REPORTS/candidate.jsonl}"
        # A file that came with the checkout must not pass for a new recording.
        [[ ! -f "$FLIPGATE_CANDIDATE" ]] || mv -- "$FLIPGATE_CANDIDATE" "$REPORTS/earlier-candidate"
        bash -eo pipefail -c -- "$RECORD"
        if [[ ! -f "$FLIPGATE_CANDIDATE" ]]; then
          echo "::error title=flipgate::The 'record' command did not write the candidate. Have it write to \$FLIPGATE_CANDIDATE."
          exit 2
        fi

    - name: Compare with the baseline
      id: compare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CANDIDATE: ${{ inputs.candidate }}
        SUITE: ${{ inputs.suite }}
        BASE: ${{ inputs.base-ref }}
        APPROVED: ${{ contains(github.event.pull_request.labels.*.name, inputs.approve-label) }}
        ARGS: ${{ inputs.args }}
        REPORTS: ${{ steps.prepare.outputs.reports }}
      run: |
        words=()
        while read -r word; do
          [[ -z "$word" ]] || words+=("$word")
        done <<< "$ARGS"
        [[ -z "$SUITE" ]] || words+=("--suite=$SUITE")
        [[ -z "$BASE" ]] || words+=("--base-ref=$BASE")
        [[ -z "$BASE" || "$APPROVED" != true ]] || words+=(--approve-criteria)
        words+=(--html "$REPORTS/report.html" --markdown "$REPORTS/report.md" --junit "$REPORTS/junit.xml")
        status=0
        python -P -m flipgate compare "${words[@]}" -- "${CANDIDATE:-$REPORTS/candidate.jsonl}" || status=$?
        if [[ -f "$REPORTS/report.html" && "$status" == 0 ]]; then
          echo "result=ok" >> "$GITHUB_OUTPUT"
        elif [[ -f "$REPORTS/report.html" && "$status" == 1 ]]; then
          echo "result=regressed" >> "$GITHUB_OUTPUT"
          exit 1
        else
          echo "::error title=flipgate::The gate could not decide. The log above says why."
          exit 2
        fi

    - name: Upload the HTML report
      id: upload
      if: ${{ !cancelled() && steps.compare.outputs.result != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.prepare.outputs.reports }}/report.html
        if-no-files-found: error
        overwrite: true

    # Also after an error, so that an earlier commit's OK does not stay on the pull request.
    - name: Update the comment
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request.number }}
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        NAME: ${{ inputs.name }}
        RESULT: ${{ steps.compare.outputs.result }}
        REPORTS: ${{ steps.prepare.outputs.reports }}
        ARTIFACT_URL: ${{ steps.upload.outputs.artifact-url }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
      run: python -P "$GITHUB_ACTION_PATH/scripts/comment.py"
