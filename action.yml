name: benchlog
description: Collects the benchmark runs of every job, and says whether this commit got slower.
inputs:
  command:
    description: '"upload" after the benchmarks of each job; "check" in a job that needs them all, or after the only one.'
    default: check
  base:
    description: The ref to judge against. By default the pull request's base, else the main ref.
    default: ""
  confirm:
    description: '"true" measures each suspect against the base, on the runner that ran it, before any verdict.'
    default: "true"
  budget:
    description: The longest that confirming takes in one job.
    default: 10min
  key:
    description: Tells apart the comments and caches of workflows that each check.
    default: ${{ github.workflow }}
  token:
    description: Writes the comment; needs "pull-requests:write".
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Install benchlog apart from the job's own Python
      shell: bash
      run: |
        if [ ! -x "$RUNNER_TEMP/benchlog/bin/benchlog" ]; then
          python3 -m venv "$RUNNER_TEMP/benchlog"
          "$RUNNER_TEMP/benchlog/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        fi

    - uses: actions/download-artifact@v4
      if: inputs.command == 'check'
      with:
        pattern: benchlog-runs-*
        path: ${{ runner.temp }}/benchlog-runs
        merge-multiple: true
    # A fork's job has no secrets and so no InfluxDB, but it may read the base branch's caches.
    - uses: actions/cache/restore@v4
      if: inputs.command == 'check' || inputs.confirm == 'true'
      with:
        path: ${{ runner.temp }}/benchlog-history
        key: benchlog-${{ inputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: benchlog-${{ inputs.key }}-
    - name: Confirm the suspects
      if: inputs.confirm == 'true'
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        BUDGET: ${{ inputs.budget }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/confirm.sh"

    - name: Export this job's runs
      id: export
      if: inputs.command == 'upload'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/upload.sh"
    - uses: actions/upload-artifact@v4
      if: inputs.command == 'upload'
      with:
        name: ${{ steps.export.outputs.name }}
        path: ${{ runner.temp }}/benchlog-export

    - name: Check
      id: check
      if: inputs.command == 'check'
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        KEY: ${{ inputs.key }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/check.sh"
    - uses: actions/cache/save@v4
      if: always() && steps.check.outputs.save == 'true'
      with:
        path: ${{ runner.temp }}/benchlog-history
        key: benchlog-${{ inputs.key }}-${{ github.run_id }}-${{ github.run_attempt }}
