# Measures each push to main on a GPU, keeps the results on a branch, publishes the dashboard,
# and judges pull requests. It needs:
#   - a GPU runner labelled `gpu`, or as the repository variable GPU_RUNNER says;
#   - Settings > Pages > Source set to "GitHub Actions";
#   - Settings > Actions set to require approval for all external contributors, since a fork's
#     pull request can change this file too.
name: Benchmarks

on:
  push:
    branches: ["main"]
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

env:
  GPU_INSTALL: ".[cuda13,profile]" # what pip installs to measure
  REPORT_INSTALL: "." # and to report, which needs no GPU
  RESULTS_BRANCH: benchmark-results

defaults:
  run:
    shell: bash

jobs:
  measure:
    if: github.event_name == 'push'
    runs-on: ${{ vars.GPU_RUNNER || 'gpu' }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: |
          nvidia-smi -L # with no GPU, stop rather than measure the host
          python -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$GPU_INSTALL"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Measure
        run: |
          # Named after the GPU, so that short-lived runners share one history.
          machine=$(nvidia-smi --id=0 --query-gpu=name --format=csv,noheader | tr -cs '[:alnum:]\n' -)
          asv machine --yes --machine "$machine"
          asv run --machine "$machine" --python=same --set-commit-hash "$GITHUB_SHA" \
            --record-samples --show-stderr
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }} # a failed case is a result too
        with:
          name: results
          path: ".asv/results"
          include-hidden-files: true
          if-no-files-found: error
          overwrite: true

  # Only this job can write, and it never runs on the GPU runner.
  publish:
    needs: measure
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for the order and subjects of commits
      - uses: actions/download-artifact@v4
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
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Report
        run: |
          pip install --quiet "$REPORT_INSTALL"
          lookback report --out "$RUNNER_TEMP/report"
          cat "$RUNNER_TEMP/report/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ runner.temp }}/report
      - id: deploy
        uses: actions/deploy-pages@v4

  gate:
    # A fork's code runs only at the moment a maintainer adds the label, and not on later pushes.
    if: >-
      github.event_name == 'pull_request' &&
      (github.event.pull_request.head.repo.full_name == github.repository ||
      (github.event.action == 'labeled' && github.event.label.name == 'run-benchmarks'))
    runs-on: ${{ vars.GPU_RUNNER || 'gpu' }}
    timeout-minutes: 90
    concurrency:
      group: gate-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge of the pull request, and its target
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: |
          nvidia-smi -L # with no GPU, stop rather than measure the host
          python -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet "$GPU_INSTALL"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Check
        run: lookback check HEAD^1 HEAD --run --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
