name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest Linux on offer, since the binaries need its glibc or a later one.
        os: [windows-latest, macos-latest, ubuntu-22.04]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: rustup update stable --no-self-update
      - run: .ci/pack dist
      - run: target/release/pi-freebuff doctor --platform
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Publish the prebuilt packages, then the one that depends on them
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          packages=(./*/pi-freebuff-[a-z]*.tgz ./ubuntu-*/pi-freebuff-[0-9]*.tgz)
          for package in "${packages[@]}"; do npm publish --access public "$package"; done
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes "${packages[@]}"
