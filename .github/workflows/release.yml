name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  worker:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: scripts/build-worker
      - uses: actions/upload-artifact@v4
        with:
          name: worker
          path: build/index*

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: cargo build --locked --package doorman-fixtures
      - run: cargo test --locked --package doorman --package doorman-harness --package doorman-gate

  package:
    needs: worker
    strategy:
      matrix:
        include:
          # An older Linux, since a program needs at least the C library that it was built with.
          - { os: ubuntu-24.04, image: "rust:1.95-bookworm" }
          - { os: ubuntu-24.04-arm, image: "rust:1.95-bookworm" }
          - { os: macos-latest }
          - { os: windows-latest }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.image }}
    defaults:
      run:
        shell: bash
    steps:
      - if: matrix.image
        run: apt-get update && apt-get install --yes python3-pip
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: worker
          path: build
      - run: scripts/release
        env:
          DOORMAN_WORKER: build
      - name: Install the npm package, grade one of its programs, and see the hook block
        run: |
          npm install --global ./dist/*.tgz
          cd "$(mktemp -d)"
          doorman report --fail-under 85 -- gavel-mcp
          doorman install --harness claude-code --harness gemini
      - uses: actions/upload-artifact@v4
        with:
          name: package-${{ matrix.os }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [package, test]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: package-*
          merge-multiple: true
          path: dist
      - run: scripts/installers dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - working-directory: dist
        run: |
          sha256sum -- doorman* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
