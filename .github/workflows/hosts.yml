name: Newest hosts

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        host: [release, main]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Clone CodeCompanion
        env:
          GH_TOKEN: ${{ github.token }}
          HOST: ${{ matrix.host }}
        run: |
          ref=main
          if [ "$HOST" = release ]; then
            ref=$(gh release view --repo olimorris/codecompanion.nvim --json tagName --jq .tagName)
          fi
          git clone --depth 1 --branch "$ref" https://github.com/olimorris/codecompanion.nvim "$RUNNER_TEMP/host"
      - name: Run the suite on it
        run: |
          scripts/setup
          make build
          CCH_HOST="$RUNNER_TEMP/host" scripts/nvim --clean -l tests/run.lua
