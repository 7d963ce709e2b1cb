"""path, install, list and clean."""

import gzip
import json
import os
import re
import threading
from functools import partial
from importlib import metadata

import pytest
from support.machine import LZ_SDK
from support.terminal import read_screen
from support.zips import (
    make_zip,
    read_tree,
    release_in,
    sdk_files,
    sdk_zip,
    sha256,
    write_tree,
)


def listing(machine):
    return {entry["version"]: entry for entry in machine.cli("list", "--json").json["entries"]}


@pytest.mark.portable
def test_version_and_help_are_printed(machine):
    assert machine.run(LZ_SDK, "--version").out == f"lz-sdk {metadata.version('level-zero-sdk')}\n"
    assert "Print the SDK's folder" in machine.run(LZ_SDK, "--help").out


@pytest.mark.parametrize(
    "words",
    [["fetch"], ["path", "--lib", "--include"], ["install", "--sha256", "x"], ["run", "--"]],
)
def test_wrong_usage_prints_the_usage_and_exits_with_2(machine, words):
    machine.cli(*words).refused("usage:", code=2)


@pytest.mark.portable
def test_path_downloads_once_and_prints_each_folder(machine, mirror):
    mirror.publish("1.21.1")
    cold = machine.cli("path")
    root = cold.path
    assert "Downloading" in cold.err
    assert "%|" not in cold.err
    assert machine.cli("path", "--include") == (0, f"{root / 'include'}\n", "")
    assert machine.cli("path", "--lib").path == root / "lib"
    assert machine.cli("path", "--json").json == {
        "root": str(root),
        "include_dir": str(root / "include"),
        "library_dir": str(root / "lib"),
        "version": "1.21.1",
        "origin": "cache",
    }


def test_path_outside_the_pipes_code_page_is_printed_as_utf8(machine):
    own = machine.add_sdk("中文")
    assert machine.cli("path", ZE_PATH=own, PYTHONIOENCODING="cp1252").path == own


@pytest.mark.parametrize("words", [["-q", "path"], ["path", "-q"]])
def test_quiet_hides_messages(machine, mirror, words):
    mirror.publish("1.21.1")
    assert machine.cli(*words)[::2] == (0, "")


def test_verbose_says_what_was_tried(machine, mirror):
    mirror.publish("1.21.1")
    err = machine.cli("path", "-v", ZE_PATH="nowhere").err
    assert f"ZE_PATH: no SDK in {machine.folder / 'nowhere'}" in err
    assert f"GET {mirror.url}/SHA256SUMS" in err


@pytest.mark.linux
@pytest.mark.parametrize("start", ["command", "import"])
def test_long_file_name_leaves_room_for_the_bar_at_80_columns(machine, mirror, start):
    import pty

    mirror.publish("1.21.1")
    terminal, stderr = pty.openpty()
    machine.add_triton()
    download = partial(machine.cli, "path") if start == "command" else machine.import_triton
    assert release_in(download(stderr=stderr, COLUMNS=80).path) == "1.21.1"
    os.close(stderr)
    [bar] = [row for row in read_screen(terminal) if "%|" in row]
    assert re.match(r"level-.*-1\.21\.1\.zip: 100%\|#{10,}\|", bar)
    assert len(bar) < 80


@pytest.mark.linux
def test_warning_does_not_run_into_the_progress_line(machine):
    import pty

    before = """
        import time
        from level_zero_sdk import _log
        from level_zero_sdk._doctor import checking, facts

        def warn(_):
            while not _log._status_width:
                time.sleep(0.01)
            _log.warning("Hi.")
            return facts.ok("It works.")

        checking.CHECKS[0] = checking.CHECKS[0]._replace(run=warn)
    """
    terminal, stderr = pty.openpty()
    machine.cli("doctor", "--only=msvc-runtime", before=before, stderr=stderr, COLUMNS=80)
    os.close(stderr)
    assert [row for row in read_screen(terminal) if row] == ["lz-sdk: warning: Hi."]


class TestInstall:
    def test_a_version_becomes_the_choice(self, machine, mirror):
        mirror.publish("1.21.1")
        mirror.publish("1.22.1")
        root = machine.cli("install", "v1.21.1").path
        assert release_in(root) == "1.21.1"
        assert machine.cli("path").path == root
        machine.cli("install", "1.21.1")
        assert len(mirror.paths(".zip")) == 1

    def test_force_downloads_again_and_a_changed_byte_is_fixed(self, machine, mirror):
        mirror.publish("1.21.1")
        root = machine.cli("install").path
        assert machine.cli("install", "--force").path == root
        assert len(mirror.paths(".zip")) == 2
        (root / "lib/ze_loader.lib").write_bytes(b"!<ARCH>\n")
        assert (machine.cli("install").path / "lib/ze_loader.lib").read_bytes() == b"!<arch>\n"

    @pytest.mark.portable
    def test_renamed_and_rezipped_file_is_installed(self, machine):
        files = {f"sdk/{name}": content for name, content in sdk_files("1.21.1").items()}
        content = make_zip({**files, "__MACOSX/sdk/._lib": b"", "sdk/manifest.json": b"{}"})
        machine.cli("install", machine.add_zip(None, "level-zero-win-sdk-1.21.1 (1).zip", content))
        assert release_in(machine.cli("path").path) == "1.21.1"
        assert listing(machine)["1.21.1"]["state"] == "ok"

    def test_catalog_identifies_a_file_by_its_checksum(self, machine):
        machine.set_catalog({"1.21.1": sha256(sdk_zip("1.21.1"))})
        machine.cli("install", machine.add_zip("1.21.1", "download"))
        assert list(listing(machine)) == ["1.21.1"]

    def test_a_file_that_differs_from_the_catalog_gets_no_version(self, machine):
        done = machine.cli("install", "-q", machine.add_zip("1.34.0"))
        assert "warning: level-zero-win-sdk-1.34.0.zip differs" in done.err
        sdk = machine.cli("path", "--json").json
        assert sdk["root"] == str(done.path)
        assert sdk["version"] is None

    def test_sha256_overrides_the_catalog_the_index_and_the_cache(self, machine, mirror):
        content = sdk_zip("1.34.0")
        mirror.publish("1.34.0", route=content, content=b"another file")
        machine.cli("install", "1.34.0").refused("SHA-256")
        done = machine.cli("install", "1.34.0", "--sha256", sha256(content).upper())
        assert release_in(done.path) == "1.34.0"
        machine.cli("install", "1.34.0", "--sha256", "0" * 64).refused(f"expected {'0' * 64}")

    def test_warning_names_the_sdk_that_is_used_instead(self, machine):
        file, own = machine.add_zip("1.21.1"), machine.add_sdk("own")
        assert f"SDK in {own} takes priority" in machine.cli("install", file, ZE_PATH=own).err
        assert "pins release 1.22.1" in machine.cli("install", file, LZ_SDK_VERSION="1.22.1").err

    def test_pinned_release_is_downloaded_but_not_chosen(self, machine, mirror):
        mirror.publish("1.21.1")
        mirror.publish("1.22.1")
        assert release_in(machine.cli("install", LZ_SDK_VERSION="1.21.1").path) == "1.21.1"
        assert not listing(machine)["1.21.1"]["chosen"]


@pytest.mark.parametrize(
    ("words", "variables", "message"),
    [
        (["install", "banana"], {}, "'banana' is neither"),
        (["install", "1.28"], {}, "three numbers"),
        (["install", "gone.zip"], {}, "gone.zip does not exist"),
        (["install", "home"], {}, "is a folder"),
        (["install", "other.zip"], {}, "not a Level Zero SDK"),
        (["install", "source.zip"], {}, "source archive"),
        (["install", "source.tar.gz"], {}, "source archive"),
        (["install", "cut.zip"], {}, "not a readable zip"),
        (["install", "good.zip", "--sha256", "0" * 64], {}, "has the wrong checksum"),
        (["install", "https://example.invalid/a.zip"], {}, "is a URL"),
        (["path"], {"LZ_SDK_VERSION": "latest"}, "LZ_SDK_VERSION 'latest'"),
        (["path"], {"LZ_SDK_OFFLINE": "maybe"}, "'maybe' is not a valid value"),
        (["path"], {"LZ_SDK_MIRROR": "ftp://host/x"}, "unknown URL scheme ftp://"),
        (["path"], {"LZ_SDK_CACHE": "good.zip"}, "is a file"),
        (["path"], {"LZ_SDK_CACHE": "good.zip/below"}, "is a file"),
        (["mirror", "out", "banana"], {}, "'banana' is n"),
        (["mirror", "1.21.1"], {}, "is not a folder"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(machine, words, variables, message):
    files = {
        "good.zip": sdk_zip("1.22.1"),
        "cut.zip": sdk_zip("1.22.1")[:-40],
        "other.zip": make_zip({"a.txt": b""}),
        "source.zip": make_zip({"level-zero-1.22.1/include/ze_api.h": b""}),
        "source.tar.gz": gzip.compress(b"tar"),
    }
    write_tree(machine.folder, files)
    before = machine.snapshot(machine.folder)
    machine.cli(*words, **variables).refused(message)
    assert machine.snapshot(machine.folder) == before


def test_list_sees_damage_that_keeps_a_files_size(machine):
    header = machine.install("1.21.1") / "include/level_zero/ze_api.h"
    header.write_bytes(bytes(header.stat().st_size))
    assert listing(machine)["1.21.1"]["state"] == "damaged"
    assert machine.cli("list").out.split()[:2] == ["1.21.1", "damaged"]


class TestClean:
    def test_it_keeps_the_release_that_this_shell_pins(self, machine):
        for version in ("1.20.2", "1.21.1", "1.22.1"):
            machine.install(version)
        assert machine.cli("clean", LZ_SDK_VERSION="1.21.1").code == 0
        assert list(listing(machine)) == ["1.22.1", "1.21.1"]

    @pytest.mark.portable
    def test_all_leaves_nothing_and_warns_of_no_pin(self, machine):
        machine.install("1.21.1")
        done = machine.cli("clean", "--all")
        assert done.code == 0
        assert "pins" not in done.err
        assert list(machine.cache.rglob("*")) == []

    def test_an_empty_cache_is_not_created(self, machine):
        assert machine.cli("list")[:2] == machine.cli("clean", "--all")[:2] == (0, "")
        assert not machine.cache.exists()

    @pytest.mark.portable
    def test_it_keeps_the_choice_and_whatever_is_not_ours(self, machine):
        theirs = dict.fromkeys(("a.txt", "sdk-notes/a", "sdk-1.2.3/a", "tmp/a", "lock"), b"mine")
        write_tree(machine.cache, theirs)
        old, new = machine.install("1.21.1"), machine.install("1.22.1")
        rows = [line.split(None, 2) for line in machine.cli("list").out.splitlines()]
        assert rows == [["1.22.1", "chosen", str(new)], ["1.21.1", "ok", str(old)]]
        assert f"Removed {old}" in machine.cli("clean").err
        assert list(listing(machine)) == ["1.22.1"]
        machine.cli("clean", "--all")
        left = read_tree(machine.cache)
        assert {name: left[name] for name in left if ".lz-sdk/lock" not in name} == theirs

    @pytest.mark.portable
    def test_a_dry_run_names_what_would_go_and_its_size(self, machine):
        old, new = machine.install("1.21.1"), machine.install("1.22.1")
        size = sum(path.stat().st_size for path in old.rglob("*") if path.is_file())
        label = f"{old} (1.21.1, {size / 1000:.1f} kB)"
        before = machine.snapshot()
        done = machine.cli("clean", "--dry-run")
        assert done.code == 0, done.err
        assert done.out == f"Would remove {label}\n"
        assert "pins 1.21.1" in done.err
        assert str(new) in machine.cli("clean", "--all", "--dry-run").out
        assert machine.snapshot() == before
        done = machine.cli("clean")
        assert f"Removed {label}" in done.err
        assert "pins 1.21.1" in done.err

    def test_it_waits_for_a_running_install(self, machine, mirror):
        asked, go = threading.Event(), threading.Event()

        def slow(handler):
            asked.set()
            go.wait(60)
            handler.reply(200, sdk_zip("1.21.1"))

        mirror.publish("1.21.1", slow)
        install = machine.start(LZ_SDK, "install")
        assert asked.wait(60)
        clean = machine.start(LZ_SDK, "clean")
        threading.Timer(2, go.set).start()
        assert machine.finish(clean).code == 0
        assert go.is_set()
        root = machine.finish(install).path
        assert (
            json.loads((root / "manifest.json").read_text())["files"].keys()
            == sdk_files("1").keys()
        )
        assert listing(machine)["1.21.1"]["state"] == "ok"
