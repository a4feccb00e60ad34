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
  strict:
    description: '"false" lets the check pass although confirming has left some series unproven.'
    default: "true"
  partial:
    description: '"true" says that the jobs chose to run only some benchmarks, so the others are not missing.'
    default: "false"
  budget:
    description: The longest that confirming takes in one job.
    default: 10min
  key:
    description: Tells apart the comments and histories of workflows that each check.
    default: ${{ github.workflow }}
  history-branch:
    description: A git branch that keeps the history, in place of the Actions cache; needs "contents:write" on pushes.
    default: ""
  working-directory:
    description: The repository's folder, if the checkout has a "path".
    default: .
  token:
    description: Writes the comment; needs "pull-requests:write".
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Look at the runner
      id: runner
      shell: bash
      env:
        KEY: ${{ inputs.key }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/prepare.sh"
    - uses: actions/setup-python@v6
      id: python
      if: steps.runner.outputs.python == ''
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install benchlog apart from the job's own Python
      shell: bash
      env:
        PYTHON: ${{ steps.runner.outputs.python || steps.python.outputs.python-path }}
      run: |
        if [ ! -x "$RUNNER_TEMP/benchlog/bin/benchlog" ]; then
          "$PYTHON" -m venv "$RUNNER_TEMP/benchlog"
          "$RUNNER_TEMP/benchlog/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        fi

    # Enterprise Server lacks these versions of the artifact actions, and github.com fails any job that names version 3.
    - uses: actions/download-artifact@v8
      if: inputs.command == 'check' && steps.runner.outputs.artifacts == 'true'
      with:
        pattern: benchlog-runs-*
        path: ${{ runner.temp }}/benchlog-runs
        merge-multiple: true
    - name: Name the caches, now that it is known whose runs this job has
      id: prepare
      shell: bash
      env:
        KEY: ${{ inputs.key }}
        COMMAND: ${{ inputs.command }}
        MATRIX: ${{ toJSON(matrix) }}
        BASE: ${{ inputs.base }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/prepare.sh"
    # A fork's job has no secrets and so no InfluxDB, but it may read the base branch's caches.
    # A cache is found only under the very path that saved it, so that path is the same on every runner.
    - uses: actions/cache/restore@v5
      if: inputs.history-branch == '' && steps.prepare.outputs.own != steps.prepare.outputs.base
      with:
        path: .benchlog-history
        key: ${{ steps.prepare.outputs.own }}${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.own }}
    # The base's comes last, since a branch's cache holds an older copy of it.
    - uses: actions/cache/restore@v5
      if: inputs.history-branch == ''
      with:
        path: .benchlog-history
        key: ${{ steps.prepare.outputs.base }}${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          ${{ steps.prepare.outputs.base }}
          ${{ steps.prepare.outputs.workflow }}
    - name: Read the history branch
      if: inputs.history-branch != ''
      shell: bash
      env:
        KEY: ${{ inputs.key }}
        COMMAND: ${{ inputs.command }}
        MATRIX: ${{ toJSON(matrix) }}
        HISTORY_BRANCH: ${{ inputs.history-branch }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/history.sh" read
    - name: Confirm the suspects
      if: inputs.confirm == 'true'
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        BUDGET: ${{ inputs.budget }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/confirm.sh"

    - name: Export this job's runs
      id: export
      if: inputs.command == 'upload'
      shell: bash
      env:
        ARTIFACTS: ${{ steps.runner.outputs.artifacts }}
        JOB_INDEX: ${{ strategy.job-index }}
        JOB_TOTAL: ${{ strategy.job-total }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/upload.sh"
    - uses: actions/upload-artifact@v7
      if: inputs.command == 'upload' && steps.runner.outputs.artifacts == 'true'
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
        COMMAND: ${{ inputs.command }}
        MATRIX: ${{ toJSON(matrix) }}
        STRICT: ${{ inputs.strict }}
        PARTIAL: ${{ inputs.partial }}
        HISTORY_BRANCH: ${{ inputs.history-branch }}
        GITHUB_TOKEN: ${{ inputs.token }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/check.sh"
    - uses: actions/cache/save@v5
      if: always() && steps.check.outputs.save == 'true' && inputs.history-branch == ''
      with:
        path: .benchlog-history
        key: ${{ steps.prepare.outputs.own }}${{ github.run_id }}-${{ github.run_attempt }}
    - name: Add to the history branch
      if: always() && steps.check.outputs.save == 'true' && inputs.history-branch != ''
      shell: bash
      env:
        KEY: ${{ inputs.key }}
        COMMAND: ${{ inputs.command }}
        MATRIX: ${{ toJSON(matrix) }}
        HISTORY_BRANCH: ${{ inputs.history-branch }}
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/history.sh" write
