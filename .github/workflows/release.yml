name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, so that the library needs no newer glibc than it must.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: rhysd/action-setup-vim@v1
        with:
          neovim: true
          version: v0.11.7
      - name: Build the archive
        run: scripts/dist
      - name: Load the library from the archive
        run: |
          mkdir unpacked
          tar -xzf dist/*.tar.gz -C unpacked
          cd unpacked/codecompanion-history
          echo 'vim.opt.rtp:prepend(".") assert(require("codecompanion._extensions.history.native").load())' > check.lua
          nvim --clean -l check.lua
          bin/cc-history --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/*.tar.gz

  publish:
    needs: build
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish the archives that were built
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/*.tar.gz --repo "$GITHUB_REPOSITORY" --generate-notes
