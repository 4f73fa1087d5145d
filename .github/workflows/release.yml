name: Release

# Each state of main's Rust sources gets a release, in which build.lua looks. A version's tag gets its own.
# Delete none of them: the tag of an immutable release can never be used again.
on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  GH_REPO: ${{ github.repository }}
  NEOVIM: v0.11.7
  # Left unset, the C in our dependencies is compiled for the runner's own macOS.
  MACOSX_DEPLOYMENT_TARGET: "11.0"

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      tag: ${{ steps.plan.outputs.tag }}
      missing: ${{ steps.plan.outputs.missing }}
    steps:
      - uses: actions/checkout@v4
      - uses: rhysd/action-setup-vim@v1
        with:
          neovim: true
          version: ${{ env.NEOVIM }}
      - name: Find the systems that have no build of these sources
        id: plan
        env:
          GH_TOKEN: ${{ github.token }}
          SYSTEMS: |
            [
              { "target": "x86_64-unknown-linux-gnu", "os": "ubuntu-24.04" },
              { "target": "aarch64-unknown-linux-gnu", "os": "ubuntu-24.04-arm" },
              { "target": "x86_64-unknown-linux-musl", "os": "ubuntu-24.04" },
              { "target": "aarch64-unknown-linux-musl", "os": "ubuntu-24.04-arm" },
              { "target": "x86_64-apple-darwin", "os": "macos-15-intel" },
              { "target": "aarch64-apple-darwin", "os": "macos-latest" },
              { "target": "x86_64-pc-windows-msvc", "os": "windows-latest" }
            ]
        run: |
          tag=$(scripts/ask build.release 'tag()')
          missing=$(scripts/release name <<<"$SYSTEMS")
          # A version's archives are all made anew, as they hold the Lua too.
          if [[ $GITHUB_REF_TYPE == branch ]]; then
            missing=$(scripts/release missing "$tag" <<<"$missing")
          fi
          printf 'tag=%s\nmissing=%s\n' "$tag" "$missing" >>"$GITHUB_OUTPUT"

  build:
    name: build (${{ matrix.target }})
    needs: plan
    if: needs.plan.outputs.missing != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.missing) }}
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: rhysd/action-setup-vim@v1
        if: ${{ !endsWith(matrix.target, 'musl') }}
        with:
          neovim: true
          version: ${{ env.NEOVIM }}
      # The build loads the library in that system's Neovim and runs cc-history, or it fails.
      - name: Build
        if: ${{ !contains(matrix.target, 'linux') }}
        run: scripts/dist
      # Built on the runner itself, they would need its glibc. Its Rust and its Neovim run on this older one too.
      - name: Build in an old Ubuntu
        if: ${{ endsWith(matrix.target, 'linux-gnu') }}
        run: |
          rust=$(rustc --print sysroot)
          neovim=$(realpath "$(command -v nvim)")
          docker run --rm --volume "$PWD:/source" --workdir /source \
            --volume "$rust:/opt/rust:ro" --volume "${neovim%/bin/nvim}:/opt/neovim:ro" \
            --env DEBIAN_FRONTEND=noninteractive ubuntu:22.04 sh -ec '
              apt-get update
              apt-get install --yes --no-install-recommends ca-certificates gcc libc6-dev
              PATH=/opt/rust/bin:/opt/neovim/bin:$PATH scripts/dist'
          scripts/check-glibc lib/*.so bin/cc-history
      - name: Build in Alpine
        if: ${{ endsWith(matrix.target, 'musl') }}
        run: |
          docker run --rm --volume "$PWD:/source" --workdir /source rust:alpine \
            sh -c 'apk add --no-cache bash musl-dev neovim && scripts/dist'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*-${{ matrix.target }}.tar.gz*
          if-no-files-found: error

  publish:
    needs: [plan, build]
    # One system's failure keeps no other's build back.
    if: ${{ !cancelled() && needs.build.result != 'skipped' }}
    runs-on: ubuntu-latest
    concurrency: ${{ needs.plan.outputs.tag }}
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish what was built
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ needs.plan.outputs.tag }}
          MISSING: ${{ needs.plan.outputs.missing }}
        run: scripts/release builds dist "$TAG" "$GITHUB_SHA" <<<"$MISSING"

  version:
    # Nothing can be added to it later, so it waits for every system. Re-running the failed jobs publishes it.
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    concurrency: ${{ github.ref }}
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish the version
        env:
          GH_TOKEN: ${{ github.token }}
        run: scripts/release version dist "$GITHUB_REF_NAME"
