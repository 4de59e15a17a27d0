# Runs every backend with a fresh seed, keeps the runs on the branch `history`, and publishes the site.
# docs/nightly.md says what to set up.
name: Nightly conformance

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      depth:
        type: choice
        options: [nightly, standard, smoke]

permissions:
  contents: read

concurrency: nightly # one writer of the history at a time

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      seed: ${{ steps.plan.outputs.seed }}
      backends: ${{ steps.plan.outputs.backends }}
      history: ${{ steps.plan.outputs.history }}
    steps:
      - uses: actions/checkout@v4
      - id: plan
        env:
          GPU_RUNNER: ${{ vars.GPU_RUNNER }}
          # `install` goes into an environment of the backend's own, at its newest release.
          BACKENDS: |
            [
              {"name": "onnxruntime", "install": "onnxruntime"},
              {"name": "onnx-reference", "install": "onnx"},
              {"name": "onnx-shape-inference", "install": "onnx"},
              {"name": "openvino", "install": "openvino"},
              {"name": "torch", "install": "torch"},
              {"name": "torch-compile", "install": "torch"},
              {"name": "torch-onnx", "install": "torch onnxscript onnxruntime"},
              {"name": "jax", "install": "jax"},
              {"name": "tensorflow", "install": "tensorflow-cpu"},
              {"name": "tvm", "install": "apache-tvm"},
              {"name": "tvm-onnx", "install": "apache-tvm onnx"},
              {"name": "torch-cuda", "install": "torch", "gpu": true},
              {"name": "onnxruntime-cuda", "install": "onnxruntime-gpu[cuda,cudnn]", "gpu": true},
              {"name": "jax-cuda", "install": "jax[cuda12]", "gpu": true}
            ]
        run: |
          # If the remote cannot be asked, this step fails: that must not pass for an empty history.
          history=$(git ls-remote origin refs/heads/history | cut -f1)
          backends=$(jq -c 'map(select(.gpu != true or env.GPU_RUNNER != ""))' <<< "$BACKENDS")
          printf '%s\n' "history=$history" "backends=$backends" "seed=$(shuf -i 1-999999999 -n 1)" >> "$GITHUB_OUTPUT"
        shell: bash

  run:
    name: ${{ matrix.backend.name }}
    needs: plan
    runs-on: ${{ matrix.backend.gpu && vars.GPU_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        backend: ${{ fromJSON(needs.plan.outputs.backends) }}
    env:
      BACKEND: ${{ matrix.backend.name }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Fetch this backend's earlier runs, whose findings are replayed
        if: needs.plan.outputs.history != ''
        uses: actions/checkout@v4
        with:
          ref: history
          path: results
          sparse-checkout: /${{ matrix.backend.name }}-[0-9]*/run.json
          sparse-checkout-cone-mode: false
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -c constraints.txt .
      - name: Install the backend
        continue-on-error: true # the run then records it as broken, with the reason
        env:
          INSTALL: ${{ matrix.backend.install }}
        run: |
          python -m venv --clear "$RUNNER_TEMP/backend"
          xargs "$RUNNER_TEMP/backend/bin/pip" install numpy <<< "$INSTALL"
      - name: Run
        timeout-minutes: 210
        env:
          SEED: ${{ needs.plan.outputs.seed }}
          DEPTH: ${{ inputs.depth || 'nightly' }}
        run: >
          convform nightly --backend="$BACKEND" --python="$RUNNER_TEMP/backend/bin/python"
          --seed="$SEED" --depth="$DEPTH" --site="$RUNNER_TEMP/site" -- -n 2 --junitxml=junit.xml
      - name: Set tonight's run apart
        if: ${{ !cancelled() }}
        run: |
          mkdir tonight
          mv "$(find results -mindepth 2 -maxdepth 2 -name run.json -newer "$RUNNER_TEMP/backend/pyvenv.cfg" -printf '%h')" tonight/
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: run-${{ matrix.backend.name }}
          path: tonight
          overwrite: true
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: junit-${{ matrix.backend.name }}
          path: junit.xml
          overwrite: true
          if-no-files-found: ignore

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -c constraints.txt .
      - name: Fetch the history
        shell: bash
        run: |
          mkdir results
          if [ "$(git ls-remote origin refs/heads/history)" ]; then
            git fetch --depth=1 origin history:history
            git archive history | tar -x -C results
          fi
      - uses: actions/download-artifact@v4
        with:
          pattern: run-*
          merge-multiple: true
          path: results
      - name: Build the site, and thin old runs
        run: |
          convform report results --site=site --keep=7
          cat site/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the history
        # One commit with no parent, or git would keep every run that was thinned.
        run: |
          before=$(git rev-parse --quiet --verify refs/heads/history || true)
          export GIT_INDEX_FILE="$RUNNER_TEMP/index"
          git --work-tree=results add --all --force
          commit=$(git -c user.name=convform -c user.email=convform@example.invalid commit-tree "$(git write-tree)" -m "Nightly runs")
          git push --force-with-lease="history:$before" origin "$commit:refs/heads/history"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    needs: report
    if: ${{ !cancelled() && needs.report.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
