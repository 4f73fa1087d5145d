name: Systems

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      CCH_HOST: pinned
    steps:
      - uses: actions/checkout@v4
      - uses: rhysd/action-setup-vim@v1
        with:
          neovim: true
          version: v0.12.2
      - name: Fetch CodeCompanion and the pickers
        run: |
          echo "CCH_DEPS=$RUNNER_TEMP/deps" >>"$GITHUB_ENV"
          CCH_DEPS=$RUNNER_TEMP/deps scripts/setup plugins
      - name: Build
        id: build
        run: CODECOMPANION_HISTORY_COMPILE=1 nvim --clean -l build.lua
      - name: Rust tests
        run: cargo test --locked --workspace --no-fail-fast
      - name: End-to-end tests
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: nvim --clean -l tests/run.lua
