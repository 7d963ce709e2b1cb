name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python scripts/test.py
      - name: Build the sdist, and from it the wheel with the catalog's newest SDK inside
        run: |
          pip install build twine
          LZ_SDK_BUNDLE=auto python -m build
          twine check --strict dist/*
      - name: Check that the wheel has the tag's version and needs no network
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          test "$("$RUNNER_TEMP/venv/bin/lz-sdk" --version)" = "lz-sdk ${GITHUB_REF_NAME#v}"
          LZ_SDK_OFFLINE=1 "$RUNNER_TEMP/venv/bin/lz-sdk" install
      - run: gh release create "$GITHUB_REF_NAME" --draft dist/*
        env:
          GH_TOKEN: ${{ github.token }}
