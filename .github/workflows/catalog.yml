name: catalog
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  check:
    runs-on: windows-latest # On Windows, an SDK must also have its import library.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - run: python scripts/refresh_catalog.py --check
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # The test suite only simulates Microsoft's downloads.
  msvc:
    runs-on: windows-2022
    defaults:
      run:
        shell: cmd
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . torch setuptools
      - name: Download the real files, and build with them
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          rem This hides the runner's own Visual Studio.
          set "ProgramFiles(x86)=%RUNNER_TEMP%"
          lz-sdk fix --yes --accept-license --only no-compiler || exit /b 1
          lz-sdk run -- where cl | findstr level-zero-sdk || exit /b 1
          lz-sdk run -- cl /MD tests\standins\program.c /link ze_loader.lib || exit /b 1
          lz-sdk run -- python -c "import torch; print(torch.compile(torch.sin, fullgraph=True)(torch.ones(4)))"

  # The test suite only simulates Intel's packages.
  gpu-runtime:
    runs-on: ubuntu-24.04 # Its glibc is new enough for every pinned build.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - name: Download the real packages, and load their libraries
        run: python scripts/check_gpu_runtime.py
      - name: Compare the pins with GitHub's checksums
        run: python scripts/refresh_gpu_runtime.py --check
        env:
          GITHUB_TOKEN: ${{ github.token }}
