name: cspcheck
description: Check CSP refinements, deadlock freedom and temporal properties
inputs:
  args:
    description: The arguments, with quotes and globs as for a shell, such as `suite checks/*.yaml`
    required: true
  working-directory:
    description: Where to run
    default: .
  cache:
    description: Whether to keep results from one run to the next
    default: 'true'
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.toml Cargo.lock build.rs src -type f | sort | xargs cat | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
        # A stored cache cannot be replaced, so each run stores its results under a new key.
        echo "run=$(date +%s)-$RANDOM" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/cspcheck
        key: cspcheck-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --root "$RUNNER_TEMP/cspcheck" --path "$GITHUB_ACTION_PATH"
    # Saved before the check, so that a red run keeps the build too.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/cspcheck
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: results
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/cspcheck-results
        key: cspcheck-results-${{ steps.source.outputs.hash }}-${{ github.job }}-${{ steps.source.outputs.run }}
        restore-keys: |
          cspcheck-results-${{ steps.source.outputs.hash }}-${{ github.job }}-
          cspcheck-results-${{ steps.source.outputs.hash }}-
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        KEEPS_RESULTS: ${{ inputs.cache }}
      run: |
        echo "$RUNNER_TEMP/cspcheck/bin" >> "$GITHUB_PATH"
        # The arguments are split and matched as by a shell, but nothing in them is run.
        words=()
        word=
        pattern=
        is_word=
        is_glob=
        quote=
        end_word() {
          if [ -n "$is_glob" ] && matches=$(compgen -G "$pattern" | sort) && [ -n "$matches" ]; then
            while IFS= read -r match; do words+=("$match"); done <<< "$matches"
          elif [ -n "$is_word" ]; then
            words+=("$word")
          fi
          word= pattern= is_word= is_glob=
        }
        add_plain() {
          word+=$1
          case $1 in [][*?\\]) pattern+=\\$1 ;; *) pattern+=$1 ;; esac
          is_word=1
        }
        for ((at = 0; at < ${#ARGS}; at++)); do
          letter=${ARGS:at:1}
          if [ -n "$quote" ]; then
            if [ "$letter" = "$quote" ]; then quote=; else add_plain "$letter"; fi
            continue
          fi
          case $letter in
            [\"\']) quote=$letter is_word=1 ;;
            \\) at=$((at + 1)); [ "${ARGS:at:1}" = $'\n' ] || add_plain "${ARGS:at:1}" ;;
            [[:space:]]) end_word ;;
            [][*?]) word+=$letter pattern+=$letter is_word=1 is_glob=1 ;;
            *) add_plain "$letter" ;;
          esac
        done
        if [ -n "$quote" ]; then
          echo "error: a quote in args is not closed" >&2
          exit 2
        fi
        end_word
        # A --cache among the arguments comes later, and so wins.
        case ${KEEPS_RESULTS:-}:${words[0]:-} in
          true:check | true:deadlock | true:suite) words=(--cache "$RUNNER_TEMP/cspcheck-results" "${words[@]}") ;;
        esac
        exec "$RUNNER_TEMP/cspcheck/bin/cspcheck" "${words[@]}"
    - if: always() && steps.results.outputs.cache-primary-key
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/cspcheck-results
        key: ${{ steps.results.outputs.cache-primary-key }}
