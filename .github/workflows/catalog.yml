name: catalog
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  check:
    runs-on: windows-latest # There an SDK must also hold its import library.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .
      - run: python scripts/refresh_catalog.py --check
        env:
          GITHUB_TOKEN: ${{ github.token }}
