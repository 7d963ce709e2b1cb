name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  # Triton has had no launchers to compile since torch 2.13.
  SINCE: "2.13"

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The tests build earlier releases from git history.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python scripts/test.py

  # The sdist and the plain wheel, which has no SDK and no helpers inside.
  plain:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install build twine "readme-renderer[md]"
      - name: Make the README's links work on PyPI
        run: python scripts/prepare_pypi.py "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME"
      - run: python -m build
      - run: twine check --strict dist/*
      - name: Check that the wheel has the tag's version
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          test "$("$RUNNER_TEMP/venv/bin/lz-sdk" --version)" = "lz-sdk ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v6
        with:
          name: plain
          path: dist

  # Only this job may publish, so it runs none of the project's code. CONTRIBUTING.md has its setup.
  pypi:
    needs: [test, plain]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: plain
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1

  # A helper needs C and C++ runtimes as new as those of its build machine, so both machines are old.
  windows:
    runs-on: windows-2022 # A later Visual Studio's output needs a runtime of 14.51.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build the helpers for Windows
        shell: bash
        run: |
          pip install requests uv
          python scripts/build_wheel.py --since "$SINCE" --no-wheel
      - uses: actions/upload-artifact@v6
        with:
          name: mirror
          path: dist/mirror

  linux:
    needs: windows
    runs-on: ubuntu-latest
    container: quay.io/pypa/manylinux_2_28_x86_64 # As old as torch's own wheels allow.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: mirror
          path: dist/mirror
      - name: Add the helpers for Linux, and build the wheel that has all helpers inside
        run: |
          python3.12 -m pip install requests uv
          python3.12 scripts/build_wheel.py --since "$SINCE" --out dist/bundled
      - uses: actions/upload-artifact@v6
        with:
          name: bundled
          path: dist/bundled/*.whl

  github:
    needs: [test, plain, linux]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v7
        with:
          name: plain
          path: plain
      - uses: actions/download-artifact@v7
        with:
          name: bundled
          path: bundled
      - run: pip install twine && twine check --strict bundled/*.whl
      - name: Check that the bundled wheel has the tag's version and needs no network
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install bundled/*.whl
          test "$("$RUNNER_TEMP/venv/bin/lz-sdk" --version)" = "lz-sdk ${GITHUB_REF_NAME#v}"
          LZ_SDK_CACHE="$RUNNER_TEMP/cache" LZ_SDK_OFFLINE=1 "$RUNNER_TEMP/venv/bin/lz-sdk" install
      - run: gh release create "$GITHUB_REF_NAME" --draft plain/* bundled/*.whl
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
