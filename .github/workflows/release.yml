name: Release

# Each state of main's Rust sources gets a release, in which build.lua looks. A version's tag gets its own.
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
          # The oldest Ubuntu, so that the library needs no newer glibc than it must.
          SYSTEMS: |
            [
              { "target": "x86_64-unknown-linux-gnu", "os": "ubuntu-22.04" },
              { "target": "aarch64-unknown-linux-gnu", "os": "ubuntu-22.04-arm" },
              { "target": "x86_64-unknown-linux-musl", "os": "ubuntu-24.04" },
              { "target": "aarch64-unknown-linux-musl", "os": "ubuntu-24.04-arm" },
              { "target": "x86_64-apple-darwin", "os": "macos-15-intel" },
              { "target": "aarch64-apple-darwin", "os": "macos-latest" },
              { "target": "x86_64-pc-windows-msvc", "os": "windows-latest" }
            ]
        run: |
          tag=$(scripts/ask build.release 'tag()')
          published=
          # A version's archives are all made anew, as they hold the Lua too.
          if [[ $GITHUB_REF_TYPE == branch ]]; then
            published=$(gh release view "$tag" --json assets --jq '.assets[].name' || true)
          fi
          missing=$(jq --compact-output --arg published "$published" \
            'map(select(.target as $target | $published | contains($target + ".tar.gz.sha256") | not))' <<<"$SYSTEMS")
          printf 'tag=%s\nmissing=%s\n' "$tag" "$missing" >>"$GITHUB_OUTPUT"

  build:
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
        if: ${{ !endsWith(matrix.target, 'musl') }}
        run: scripts/dist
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
    env:
      GH_TOKEN: ${{ github.token }}
      TAG: ${{ needs.plan.outputs.tag }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish what was built
        run: |
          shopt -s nullglob
          gh release view "$TAG" >/dev/null ||
            gh release create "$TAG" --prerelease --target "$GITHUB_SHA" --notes "The files that build.lua downloads."
          for archive in dist/*.tar.gz; do
            # The checksum goes last, and an archive that has one is never replaced.
            published=$(gh release view "$TAG" --json assets --jq '.assets[].name')
            if [[ $published != *"${archive#dist/}.sha256"* ]]; then
              gh release upload "$TAG" "$archive" --clobber
              gh release upload "$TAG" "$archive.sha256"
            fi
          done
      - name: Publish the version
        if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
