# Gates each pull request against the latest run of main. Copy it to .github/workflows/, and set
# CONFIG and the source of trialrun.
name: evaluate
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CONFIG: examples/sums/trialrun.toml

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # In another repository: cargo install --locked --git URL trialrun-cli
      - run: cargo install --locked --path cli

      # The base runs all its trials, since a run that stopped early cannot be one.
      - if: github.event_name == 'push'
        run: trialrun run "$CONFIG" --no-gate --out base
      - if: github.event_name == 'push'
        uses: actions/cache/save@v5
        with:
          path: base
          key: trialrun-${{ github.sha }}

      - if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v5
        with:
          path: base
          key: trialrun-${{ github.event.pull_request.base.sha }}
          restore-keys: trialrun-
          fail-on-cache-miss: true
      - if: github.event_name == 'pull_request'
        run: trialrun run "$CONFIG" --against base --margin 0.05 --stop-early --out change
      - if: ${{ !cancelled() && hashFiles('change/outcome.json') != '' }}
        run: trialrun report change --format markdown >> "$GITHUB_STEP_SUMMARY"
