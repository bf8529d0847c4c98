name: MCP Evals
description: Run evals against an MCP server, and keep the results in one comment on the pull request.
branding:
  icon: check-circle
  color: blue

inputs:
  evals_path:
    description: The suite, a TypeScript, JavaScript, YAML or JSON file.
  server_path:
    description: The server's file, package directory or URL. By default the suite's `server`.
  openai_api_key:
    description: Sets OPENAI_API_KEY. When empty, the job's own variable stays.
  anthropic_api_key:
    description: Sets ANTHROPIC_API_KEY. When empty, the job's own variable stays.
  model:
    description: Replaces every model in the suite, as `--model` does. Name several, with commas, to compare them.
  timeout:
    description: Milliseconds for each tool call.
  min_score:
    description: The threshold, from 1 to 5, for the lowest of the five scores.
  baseline:
    description: An earlier JSON report to compare with. If the file does not exist, the run warns, and its report accepts no failure.
  reports:
    description: A folder of JSON reports, such as those of shards, to merge and publish in place of running a suite.
  args:
    description: Further arguments for mcp-eval, quoted as in a POSIX shell. Nothing in them is expanded.
  working_directory:
    description: The folder from which all paths start.
    default: .
  github_token:
    description: Posts the comment. It needs write permission for pull requests.
    default: ${{ github.token }}
  comment:
    description: Set to false to post no comment.
    default: 'true'
  comment_tag:
    description: Gives this job a comment of its own, as each job of a matrix needs.

outputs:
  accuracy:
    description: The mean score from 1 to 5; empty where nothing was judged.
    value: ${{ steps.evals.outputs.accuracy }}
  completeness:
    description: The mean score from 1 to 5; empty where nothing was judged.
    value: ${{ steps.evals.outputs.completeness }}
  relevance:
    description: The mean score from 1 to 5; empty where nothing was judged.
    value: ${{ steps.evals.outputs.relevance }}
  clarity:
    description: The mean score from 1 to 5; empty where nothing was judged.
    value: ${{ steps.evals.outputs.clarity }}
  reasoning:
    description: The mean score from 1 to 5; empty where nothing was judged.
    value: ${{ steps.evals.outputs.reasoning }}
  overall_comments:
    description: The judge's comments. They are a model's text, so pass them on through `env`, never into a script.
    value: ${{ steps.evals.outputs.overall_comments }}
  passed:
    description: The number of evals that passed.
    value: ${{ steps.evals.outputs.passed }}
  failed:
    description: The number of evals that failed.
    value: ${{ steps.evals.outputs.failed }}
  scored:
    description: The number of evals that were judged, with no threshold or check.
    value: ${{ steps.evals.outputs.scored }}
  errored:
    description: The number of evals that errored.
    value: ${{ steps.evals.outputs.errored }}
  skipped:
    description: The number of evals that were skipped.
    value: ${{ steps.evals.outputs.skipped }}
  verdict:
    description: With a baseline, regressed, improved, results_changed, no_evidence_of_change or too_little_data.
    value: ${{ steps.evals.outputs.verdict }}
  breaking_changes:
    description: For a check with a baseline, the number of changes in the tool list that break clients.
    value: ${{ steps.evals.outputs.breaking_changes }}
  report_path:
    description: The absolute path of the JSON report.
    value: ${{ steps.evals.outputs.report_path }}

runs:
  using: composite
  steps:
    - name: Find mcp-evals
      id: find
      shell: bash
      working-directory: ${{ inputs.working_directory }}
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        NODE_USE_ENV_PROXY: '1'
      run: node "$GITHUB_ACTION_PATH/src/github/install.mjs" find

    - name: Restore an earlier build
      id: restore
      if: steps.find.outputs.build_key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.find.outputs.build_key }}
        path: ${{ steps.find.outputs.tarball }}

    - name: Build mcp-evals
      if: steps.find.outputs.build_key != ''
      shell: bash
      run: node "$GITHUB_ACTION_PATH/src/github/install.mjs" build

    # Saved here and not when the job ends, or failing evals would cost the build each time.
    - name: Save the build
      if: steps.find.outputs.build_key != '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.find.outputs.build_key }}
        path: ${{ steps.find.outputs.tarball }}

    - name: Run the evals
      id: evals
      shell: bash
      working-directory: ${{ inputs.working_directory }}
      env:
        MCP_EVALS_CLI: ${{ steps.find.outputs.cli }}
        MCP_EVALS_INPUT_EVALS_PATH: ${{ inputs.evals_path }}
        MCP_EVALS_INPUT_SERVER_PATH: ${{ inputs.server_path }}
        MCP_EVALS_INPUT_MODEL: ${{ inputs.model }}
        MCP_EVALS_INPUT_TIMEOUT: ${{ inputs.timeout }}
        MCP_EVALS_INPUT_MIN_SCORE: ${{ inputs.min_score }}
        MCP_EVALS_INPUT_BASELINE: ${{ inputs.baseline }}
        MCP_EVALS_INPUT_REPORTS: ${{ inputs.reports }}
        MCP_EVALS_INPUT_ARGS: ${{ inputs.args }}
        MCP_EVALS_INPUT_GITHUB_TOKEN: ${{ inputs.github_token }}
        MCP_EVALS_INPUT_COMMENT: ${{ inputs.comment }}
        MCP_EVALS_INPUT_COMMENT_TAG: ${{ inputs.comment_tag }}
        GIVEN_OPENAI_KEY: ${{ inputs.openai_api_key }}
        GIVEN_ANTHROPIC_KEY: ${{ inputs.anthropic_api_key }}
      # The keys must be set before Node starts, since AI SDK models read them there.
      run: |
        if [ -n "$GIVEN_OPENAI_KEY" ]; then export OPENAI_API_KEY="$GIVEN_OPENAI_KEY"; fi
        if [ -n "$GIVEN_ANTHROPIC_KEY" ]; then export ANTHROPIC_API_KEY="$GIVEN_ANTHROPIC_KEY"; fi
        unset GIVEN_OPENAI_KEY GIVEN_ANTHROPIC_KEY
        exec node "$MCP_EVALS_CLI" --github
