# Four shards as a matrix. Copy it to .github/workflows/, and set CONFIG and the source of trialrun.
name: experiment
on: workflow_dispatch

permissions:
  contents: read

env:
  CONFIG: examples/sums/trialrun.toml
  # It stays the same when failed jobs are run again, so their shards fit the finished ones.
  RUN_ID: ci-${{ github.run_id }}

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # In another repository: cargo install --locked --root tool --git URL trialrun-cli
      - run: cargo install --locked --root tool --path cli
      - uses: actions/upload-artifact@v7
        with:
          name: trialrun
          path: tool/bin/trialrun
          overwrite: true

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v8
        with:
          name: trialrun
          path: tool
      # An artifact does not keep the permission to execute.
      - run: |
          chmod +x tool/trialrun
          tool/trialrun run "$CONFIG" --run-id "$RUN_ID" --shard "$SHARD/$SHARDS" --out "results/$SHARD"
        env:
          SHARDS: ${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: results
          overwrite: true

  merge:
    needs: shard
    # A skipped job counts as a passed check, so this runs after a failed shard too, and names it.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: trialrun
          path: tool
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          # Each artifact brings its own folder. The action would make none for a single artifact.
          merge-multiple: true
      - run: |
          chmod +x tool/trialrun
          tool/trialrun merge shards/* --out merged
      - if: ${{ !cancelled() && hashFiles('merged/outcome.json') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: merged
          path: merged
          overwrite: true
