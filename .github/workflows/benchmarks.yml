# Measures each push to main on a GPU, keeps the results on a branch, publishes the dashboard,
# and judges pull requests. It needs:
#   - a GPU runner labelled `gpu`, or as the repository variable GPU_RUNNER says;
#   - Settings > Pages > Source set to "GitHub Actions". The site can be PUBLIC even if this
#     repository is private;
#   - Settings > Actions set to require approval for all external contributors, since a fork's
#     pull request can change this file too.
# The check to require in a branch's rules is `gate`.
name: Benchmarks

on:
  push:
    branches: ["main"]
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group: # a merge queue waits for `gate` too

# The jobs on the GPU runner have no more than this.
permissions:
  contents: read

env:
  GPU_INSTALL: ".[cuda13,profile]" # what pip installs to measure
  REPORT_INSTALL: "." # and to report, which needs no GPU
  RESULTS_BRANCH: benchmark-results

defaults:
  run:
    shell: bash
    working-directory: "." # holds asv.conf.json

jobs:
  measure:
    if: github.event_name == 'push'
    runs-on: ${{ vars.GPU_RUNNER || 'gpu' }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # asv looks up every branch in its configuration, and builds may need tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: |
          nvidia-smi -L # with no GPU, stop rather than measure the host
          python -m venv --clear "$RUNNER_TEMP/venv"
          export PATH="$RUNNER_TEMP/venv/bin:$PATH"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          pip install --quiet "$GPU_INSTALL"
      - name: Measure
        run: |
          # A checkout has one local branch, and asv's configuration may name others.
          git checkout --quiet --detach
          git fetch --quiet . '+refs/remotes/origin/*:refs/heads/*' '^refs/remotes/origin/HEAD'
          # Named after the GPU, so that short-lived runners share one history.
          machine=$(nvidia-smi --id=0 --query-gpu=name --format=csv,noheader | tr -cs '[:alnum:]\n' -)
          asv machine --yes --machine "$machine"
          asv run --machine "$machine" --python=same --set-commit-hash "$GITHUB_SHA" \
            --record-samples --show-stderr
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }} # a failed case is a result too
        with:
          name: results
          path: ".asv/results"
          include-hidden-files: true
          if-no-files-found: error
          overwrite: true

  # In no concurrency group, since GitHub drops all but one of the jobs that wait in one.
  keep:
    needs: measure
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v8
        with:
          name: results
          path: ${{ runner.temp }}/new-results
      - name: Keep the results
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git worktree add --detach --no-checkout .asv/results
          cd .asv/results
          # Another run may push first. Then start again from its commit, so neither loses a file.
          for attempt in 1 2 3 4 5; do
            if git fetch --quiet origin "refs/heads/$RESULTS_BRANCH"; then
              git checkout --quiet --force --detach FETCH_HEAD
            else
              git switch --quiet --discard-changes --orphan "results-$attempt"
            fi
            cp -R "$RUNNER_TEMP/new-results/." .
            git add --all --force
            git commit --quiet --allow-empty --message "Add results for $GITHUB_SHA"
            git push --quiet origin "HEAD:refs/heads/$RESULTS_BRANCH" && exit 0
            sleep "$attempt"
          done
          exit 1

  publish:
    needs: keep
    if: ${{ !cancelled() && needs.keep.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    # Pages takes one deployment at a time. Each has all results so far, so any may be dropped.
    concurrency:
      group: pages
      cancel-in-progress: false
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.ref }}
          fetch-depth: 0 # for the results' branch, and the order and subjects of commits
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Report
        run: |
          pip install --quiet "$REPORT_INSTALL"
          git worktree add --detach .asv/results "origin/$RESULTS_BRANCH"
          lookback report --results .asv/results --out "$RUNNER_TEMP/report"
          cat "$RUNNER_TEMP/report/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-pages-artifact@v5
        with:
          name: pages-${{ github.run_attempt }} # a second attempt must not meet the first's
          path: ${{ runner.temp }}/report
      - id: deploy
        uses: actions/deploy-pages@v5
        with:
          artifact_name: pages-${{ github.run_attempt }}

  compare-on-gpu:
    # A fork's code runs only at the moment a maintainer adds the label, and not on later pushes.
    if: >-
      github.event_name == 'merge_group' || github.event_name == 'pull_request' &&
      ((github.event.action == 'labeled' && github.event.label.name == 'run-benchmarks') ||
      (github.event.action != 'labeled' &&
      github.event.pull_request.head.repo.full_name == github.repository))
    runs-on: ${{ vars.GPU_RUNNER || 'gpu' }}
    timeout-minutes: 90
    concurrency:
      group: compare-${{ github.event.pull_request.number || github.sha }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # asv looks up every branch in its configuration, and builds may need tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: |
          nvidia-smi -L # with no GPU, stop rather than measure the host
          python -m venv --clear "$RUNNER_TEMP/venv"
          export PATH="$RUNNER_TEMP/venv/bin:$PATH"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          pip install --quiet "$GPU_INSTALL"
      - name: Check
        env:
          BASE: ${{ github.event.merge_group.base_sha || 'HEAD^1' }}
        run: |
          lookback check "$BASE" HEAD --run --format markdown |
            tee "$RUNNER_TEMP/verdict.md" | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: verdict
          path: ${{ runner.temp }}/verdict.md
          if-no-files-found: ignore
          overwrite: true

  # GitHub counts a skipped job as passed, so the check to require is this one, which always runs.
  gate:
    needs: compare-on-gpu
    if: ${{ always() && github.event_name != 'push' }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      checks: read
    env:
      GH_TOKEN: ${{ github.token }}
      COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
      RESULT: ${{ needs.compare-on-gpu.result }}
    steps:
      - name: Require a comparison that passed
        working-directory: .
        run: |
          # After an unrelated label, this commit's latest comparison stands, once it has ended.
          while [[ $RESULT == skipped || $RESULT == running ]]; do
            sleep 20
            RESULT=$(gh api "repos/$GITHUB_REPOSITORY/commits/$COMMIT/check-runs" --method GET \
              -f check_name=compare-on-gpu -f filter=all -f per_page=100 --jq '.check_runs
              | map(select(.conclusion != "skipped")) | max_by(.id)
              | if . then .conclusion // "running" else "none" end')
          done
          if [[ $RESULT == none ]]; then
            echo "::error::This commit is not measured. A maintainer can add the label run-benchmarks."
          fi
          [[ $RESULT == success ]]

  # A fork's run gets no token that can write, so its verdict is only in the job summary.
  comment:
    needs: compare-on-gpu
    if: >-
      !cancelled() && github.event.pull_request.head.repo.full_name == github.repository &&
      (needs.compare-on-gpu.result == 'success' || needs.compare-on-gpu.result == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 5
    concurrency:
      group: comment-${{ github.event.pull_request.number }}
    permissions:
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      COMMIT: ${{ github.event.pull_request.head.sha }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/download-artifact@v8
        continue-on-error: true # there is none if the install failed
        with:
          name: verdict
      - name: Post or update the comment
        working-directory: .
        run: |
          api="repos/$GITHUB_REPOSITORY"
          latest=$(gh api "$api/pulls/$NUMBER" --jq .head.sha)
          [[ $latest == "$COMMIT" ]] || exit 0 # a later push has its own verdict coming
          [[ -s verdict.md ]] || echo "### Benchmarks: could not be compared" > verdict.md
          log="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          { echo "<!-- lookback -->"; cat verdict.md; echo; echo "At $COMMIT. [Log]($log)"; } > comment.md
          ours=$(gh api "$api/issues/$NUMBER/comments" --paginate --jq '.[]
            | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- lookback -->")))
            | .id' | tail -n 1)
          if [[ $ours ]]; then
            gh api "$api/issues/comments/$ours" --method PATCH -F body=@comment.md --silent
          else
            gh api "$api/issues/$NUMBER/comments" --method POST -F body=@comment.md --silent
          fi
