name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - run: go mod tidy -diff
    - run: make lint
    - name: Check that the generated files are current
      run: |
        make generate proto
        git add --all
        git diff --cached --exit-code

  test:
    name: test (control plane from ${{ matrix.source }})
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The two give different versions of Kubernetes; see docs/reference/sandbox.md.
        source: [conda, build]
    env:
      SEGUE_SANDBOX_SOURCE: ${{ matrix.source }}
    steps:
    - uses: actions/checkout@v5
      with:
        # The upgrade test builds earlier releases from the history.
        fetch-depth: 0
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - uses: actions/cache@v4
      with:
        path: ~/.cache/segue/sandbox
        key: sandbox-${{ runner.os }}-${{ matrix.source }}-${{ hashFiles('composition/sandbox/internal/binaries/*') }}
    - if: matrix.source == 'conda'
      uses: mamba-org/setup-micromamba@v2
    - run: make test

  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - run: make e2e-kind
    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: kind-logs
        path: bin/e2e-logs
        if-no-files-found: ignore
