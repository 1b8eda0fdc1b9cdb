# A tag such as v1.2.3, which must be the version in pyproject.toml, publishes to this repository's own registry.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
env:
  HOST: ghcr.io
jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v4
      with: {persist-credentials: false}
    - name: Check
      run: .ci/run quick
    - name: Log in
      env: {TOKEN: "${{ github.token }}"}
      run: printenv TOKEN | docker login "$HOST" --username "$GITHUB_ACTOR" --password-stdin
    - name: Build and push
      run: ./dev release "$HOST/$GITHUB_REPOSITORY" --tag "$GITHUB_REF_NAME" --push --output dist/release
    - name: Publish the files
      env: {GH_TOKEN: "${{ github.token }}"}
      run: gh release create "$GITHUB_REF_NAME" dist/release/* --verify-tag --notes "See CHANGELOG.md before you upgrade."
