# docs/internals/releasing.md says what this publishes, and which settings it needs.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
      IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}:${{ github.ref_name }}
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
        # Nothing that an earlier run has left goes into a release.
        cache: false
    - name: Log in to the registry
      env:
        USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
        PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      run: |
        : "${IMAGE_REPOSITORY:?set this variable of the repository, as in registry.example.com/segue}"
        docker login "${IMAGE_REPOSITORY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
    - run: make release
    - name: Check the checksums
      run: cd bin/dist && sha256sum --check checksums.txt
    - run: make push-release
    - name: Publish the release
      env:
        GH_TOKEN: ${{ github.token }}
        PRERELEASE: ${{ contains(github.ref_name, '-') }}
      run: gh release create "$VERSION" bin/dist/* --verify-tag --prerelease="$PRERELEASE" --generate-notes --notes "The image is $IMAGE."
