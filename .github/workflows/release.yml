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
        os: [windows-latest, macos-latest, ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: rustup update stable --no-self-update
      - run: .ci/pack dist
      - run: .ci/try-packages dist
      - run: target/release/pi-freebuff doctor --platform
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist
          overwrite: true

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
        # npm first tries trusted publishing, which can only be set up for a package that exists. A run after a failure
        # skips what is there already.
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          if [ -n "$NPM_TOKEN" ]; then echo "${registry#*:}:_authToken=\${NPM_TOKEN}" >>~/.npmrc; fi
          packages=(./*/pi-freebuff-[a-z]*.tgz ./ubuntu-22.04/pi-freebuff-[0-9]*.tgz)
          for package in "${packages[@]}"; do
            release=$(tar -xOzf "$package" package/package.json | jq -r '"\(.name)@\(.version)"')
            if [ -z "$(npm view "$release" version 2>/dev/null)" ]; then
              npm publish --access public --provenance "$package"
            fi
          done
          gh release view "$GITHUB_REF_NAME" >/dev/null 2>&1 || gh release create "$GITHUB_REF_NAME" --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber "${packages[@]}"
