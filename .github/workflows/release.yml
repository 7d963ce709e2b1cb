name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
env:
  # Triton has had no launchers to compile since torch 2.13.
  SINCE: "2.13"

# A helper needs a C and a C++ runtime as new as its builder's, so both builders are old.
jobs:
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
      - name: Add the helpers for Linux, and build the sdist and the wheel with all of them inside
        run: |
          python3.12 -m pip install requests uv
          python3.12 scripts/build_wheel.py --since "$SINCE" --out dist/release
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: dist/release

  release:
    needs: linux
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The tests build the last release from history.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python scripts/test.py
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: dist
      - run: pip install twine && twine check --strict dist/*.whl dist/*.tar.gz
      - name: Check that the wheel has the tag's version and needs no network
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          test "$("$RUNNER_TEMP/venv/bin/lz-sdk" --version)" = "lz-sdk ${GITHUB_REF_NAME#v}"
          LZ_SDK_CACHE="$RUNNER_TEMP/cache" LZ_SDK_OFFLINE=1 "$RUNNER_TEMP/venv/bin/lz-sdk" install
      - run: gh release create "$GITHUB_REF_NAME" --draft dist/*.whl dist/*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
