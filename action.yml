name: Doorman
description: Grades an MCP server, or checks a project against its doorman.lock, and fails the job on an F
branding:
  icon: shield
  color: gray-dark

inputs:
  target:
    description: The server's URL, a saved catalog, or a skill file. Give this, `command` or `locked`.
  command:
    description: A shell command that starts a stdio server
  locked:
    description: If true, scan the project, and fail if it differs from its doorman.lock
    default: "false"
  fail-under:
    description: Fail if the score is below this
    default: "70"
  options:
    description: More options for `doorman report` or `doorman scan`, separated by white space, such as `--env API_KEY`
  out:
    description: The folder for the audit's files and `doorman.sarif`
    default: doorman-report

outputs:
  grade:
    description: A, B, C or F. Empty if the server could not be measured.
    value: ${{ steps.audit.outputs.grade }}
  score:
    description: From 0 to 100
    value: ${{ steps.audit.outputs.score }}
  sarif:
    description: The path of the SARIF file
    value: ${{ steps.audit.outputs.sarif }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.* crates runner -type f -exec cksum {} + | sort | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/doorman
        key: doorman-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-install" "$RUNNER_TEMP/doorman"'
    - id: audit
      shell: bash
      # Inputs travel as variables, so that none is ever read as part of this script.
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_LOCKED: ${{ inputs.locked }}
        INPUT_FAIL_UNDER: ${{ inputs.fail-under }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_OUT: ${{ inputs.out }}
      run: PATH="$RUNNER_TEMP/doorman/bin:$PATH" "$GITHUB_ACTION_PATH/scripts/action"
