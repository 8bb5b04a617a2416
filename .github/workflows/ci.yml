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
      - name: Prepare the runner for make kubelet
        # .ci/run is not root here, so it cannot install packages. Docker has brought containerd and runc.
        run: |
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends busybox-static
      - run: .ci/run
