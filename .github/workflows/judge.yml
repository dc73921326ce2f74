# Soft scores from a model. It costs money and gates nothing, so only a person starts it.
# It reads the secret LLM_API_KEY, and the repository variables LLM_MODEL, LLM_API_BASE and LLM_PROVIDER.
name: judge
on:
  workflow_dispatch:
    inputs:
      traces:
        description: A trace file of the repository (blank for the baseline)
      tasks:
        description: Task ids, separated by spaces (blank for all)
      model:
        description: The model (blank for that of the settings or of LLM_MODEL)
      samples:
        description: How often to ask about each trace
        default: "1"
      max-calls:
        description: The most calls to make
        default: "120"
permissions:
  contents: read
concurrency: judge
jobs:
  judge:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install ".[judge]"
      - uses: actions/cache/restore@v4
        with:
          path: tests/agent_eval/.flipgate/judge-cache
          key: judge-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: judge-
      - id: judge
        shell: bash
        env:
          LLM_API_KEY: ${{ secrets.LLM_API_KEY }}
          LLM_API_BASE: ${{ vars.LLM_API_BASE }}
          LLM_PROVIDER: ${{ vars.LLM_PROVIDER }}
          LLM_MODEL: ${{ vars.LLM_MODEL }}
          MODEL: ${{ inputs.model }}
          TRACES: ${{ inputs.traces }}
          TASKS: ${{ inputs.tasks }}
          SAMPLES: ${{ inputs.samples }}
          MAX_CALLS: ${{ inputs.max-calls }}
        run: |
          flags=(--model="$MODEL" --samples="$SAMPLES" --max-calls="$MAX_CALLS" ${TRACES:+--traces="$TRACES"})
          read -ra tasks <<< "$TASKS"
          for task in "${tasks[@]}"; do flags+=(--task="$task"); done
          flipgate judge "${flags[@]}" | tee judge.txt
      - name: Write the summary and the report
        if: ${{ !cancelled() && hashFiles('judge.txt') != '' }}
        env:
          TRACES: ${{ inputs.traces }}
        run: |
          head -c 500000 judge.txt | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
          # Status 1 is the gate's verdict, which is not this job's business.
          GITHUB_ACTIONS='' GITHUB_STEP_SUMMARY='' flipgate check --html judge.html -- ${TRACES:+"$TRACES"} || [ $? -eq 1 ]
      - if: ${{ always() && hashFiles('judge.txt') != '' }}
        uses: actions/cache/save@v4
        with:
          path: tests/agent_eval/.flipgate/judge-cache
          key: judge-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() && hashFiles('judge.txt') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: judge
          path: |
            judge.txt
            judge.html
            tests/agent_eval/scores
