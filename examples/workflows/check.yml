# Checks the packages that a pull request touches, and all of them once a week.
name: Check patches

on:
  pull_request:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    env:
      PATCHHUB_CACHE: ~/.cache/patchhub
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/patchhub
          key: patchhub-${{ github.run_id }}
          restore-keys: patchhub-
      - uses: your-org/patchhub@main
        with:
          since: ${{ github.event.pull_request.base.sha }}
