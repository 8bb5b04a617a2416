name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # make deploy takes the previous release from the history.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: .ci/run
