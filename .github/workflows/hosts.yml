name: Hosts

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  whole-matrix:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Set up and build
        run: |
          scripts/setup
          # Set-up goes on without a host that it cannot fetch, which here would leave most of the matrix out.
          ls -d ~/.cache/cch-deps/{codecompanion.nvim,codecompanion-watchers,plenary.nvim,nvim-0.11,nvim-0.12}
          make build
      - name: Run every case on each known host and Neovim
        run: CCH_MATRIX=1 scripts/nvim --clean -l tests/run.lua

  newest-host:
    strategy:
      fail-fast: false
      matrix:
        host: [release, main]
    runs-on: ubuntu-latest
    timeout-minutes: 60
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
      - name: Run every case on it, under the Neovim that it needs
        run: |
          scripts/setup
          make build
          CCH_HOST="$RUNNER_TEMP/host" CCH_NVIM=~/.cache/cch-deps/nvim-0.12/bin/nvim scripts/nvim --clean -l tests/run.lua
