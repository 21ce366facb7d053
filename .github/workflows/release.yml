name: release
on:
  push:
    tags: ["v*"]
jobs:
  build:
    strategy:
      matrix:
        include:
          - {os: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
          - {os: macos-latest, target: aarch64-apple-darwin}
          - {os: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.os }}
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v6
      - run: rustup update stable --no-self-update
      - run: cargo install --locked --path . --root staging --target ${{ matrix.target }}
      - run: staging/bin/cspcheck suite refinement_suites/*.yaml
      - run: |
          cp README.md LICENSE-APACHE LICENSE-MIT staging/bin
          tar -czf cspcheck-${{ matrix.target }}.tar.gz -C staging/bin .
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: cspcheck-*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v8
        with: {merge-multiple: true}
      - run: sha256sum cspcheck-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes cspcheck-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
