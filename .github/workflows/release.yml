# A tag such as v0.1.0 makes a draft release with static binaries. Started by hand, it only builds and tests them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions: {}

jobs:
  build:
    name: Build for ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust and musl
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends musl-tools
      - name: Build
        run: TARGET_CC=musl-gcc cargo install --locked --path git-remote --root out --target "$TARGET"
      - name: Check that the binary is static, and push through it
        run: |
          file out/bin/vaubaan | grep -E 'static(ally|-pie) linked'
          PATH=$PWD/out/bin:$PATH docs/examples/test-policy.sh
      - name: Check that the tag is the binary's version
        if: github.event_name == 'push'
        run: diff <(out/bin/vaubaan --version) <(echo "vaubaan ${GITHUB_REF_NAME#v}")
      - name: Pack
        run: tar --create --gzip --owner=0 --group=0 --file "vaubaan-$TARGET.tar.gz" LICENSE -C out/bin vaubaan
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: vaubaan-${{ matrix.target }}.tar.gz
          if-no-files-found: error

  # The only job that may write. It runs no code of the repository or of its dependencies.
  release:
    name: Draft the release
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Add checksums, and upload
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum vaubaan-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes vaubaan-*.tar.gz SHA256SUMS
