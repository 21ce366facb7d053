name: cspcheck
description: Check CSP refinements, deadlock freedom and temporal properties
inputs:
  args:
    description: The arguments, quoted as for a shell, such as `suite checks.yaml`
    required: true
  working-directory:
    description: Where to run
    default: .
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.toml Cargo.lock src -type f | sort | xargs cat | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/cspcheck
        key: cspcheck-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --root "$RUNNER_TEMP/cspcheck" --path "$GITHUB_ACTION_PATH"
    # Saved before the check, so that a red run keeps the build too.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/cspcheck
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      run: |
        echo "$RUNNER_TEMP/cspcheck/bin" >> "$GITHUB_PATH"
        # xargs splits the arguments and honours their quotes, but runs nothing in them.
        printf '%s' "$ARGS" | xargs "$RUNNER_TEMP/cspcheck/bin/cspcheck"
