"""Races, crashes, damage and bad disks."""

import json
import os
import random
import re
import shutil
import signal
import stat
import threading
import time
from pathlib import Path

import pytest
from support import rigs
from support.machine import LZ_SDK, WINDOWS, fast_clock
from support.servers import stall
from support.zips import HEADER, read_tree, release_in, sdk_files, sdk_zip, sha256, write_tree

from level_zero_sdk._cache import Cache
from level_zero_sdk._cache.entry import Kind
from level_zero_sdk._cache.staging import locked_stage


def assert_whole(root, version="1.21.1"):
    files = read_tree(root)
    del files["manifest.json"]
    assert files == sdk_files(version)


def test_a_folder_that_another_process_has_just_created_is_not_read_only(tmp_path, monkeypatch):
    monkeypatch.setenv("LZ_SDK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    cache, real_access = Cache(), os.access

    def access_and_then_create(path, mode):
        answer = real_access(path, mode)
        if path == cache.home.staging("sdk"):
            path.mkdir(exist_ok=True)
        return answer

    monkeypatch.setattr(os, "access", access_and_then_create)
    assert cache.writable is cache.home


@pytest.mark.portable
@pytest.mark.slow
def test_many_cold_processes_download_once(machine, mirror):
    files = {**sdk_files("1.21.1"), **{f"include/{n}.h": b"x" for n in range(200)}}
    mirror.publish("1.21.1", content=sdk_zip("1.21.1", files))
    machine.add_triton()
    code = """if True:
        import pathlib, sys
        print(flush=True)
        sys.stdin.read()
        import triton
        print(sum(path.is_file() for path in pathlib.Path(triton.backends.seen).rglob("*")))
    """
    children = [machine.start(machine.python, "-c", code) for _ in range(8 if WINDOWS else 32)]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.close()
        child.stdin = None
    results = [machine.finish(child, None) for child in children]
    assert {done[:2] for done in results} == {(0, f"{len(files) + 1}\n")}
    assert "".join(done.err for done in results).count("\n") == 1
    assert len(mirror.paths(".zip")) == 1
    assert len(machine.entries()) == 1
    assert machine.leftovers() == []


@pytest.mark.portable
def test_many_threads_download_once(machine, mirror):
    mirror.publish("1.21.1")
    code = """
        import concurrent.futures, level_zero_sdk as lz
        with concurrent.futures.ThreadPoolExecutor(16) as pool:
            print(*{sdk.root for sdk in pool.map(lambda _: lz.activate(), range(16))})
    """
    assert_whole(machine.py(code).path)
    assert len(mirror.paths(".zip")) == 1


@pytest.mark.parametrize(
    "stride",
    [pytest.param(1, marks=pytest.mark.linux), pytest.param(10, marks=pytest.mark.windows)],
)
@pytest.mark.slow
def test_the_next_run_succeeds_after_a_kill_at_any_step(machine, mirror, stride):
    """The process dies just before its first, second, ... change to the cache."""
    mirror.publish("1.21.1")
    killer = """
        import os, sys
        left = int(os.environ["STEPS"])
        def count(event, args):
            global left
            writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
            writes = writes or event.startswith(("os.mkdir", "os.re", "os.rm"))
            if writes and "cache" in str(args[0]):
                left -= 1
                if left < 0:
                    os._exit(99)
        sys.addaudithook(count)
    """
    machine.env["COVERAGE_PROCESS_START"] = None
    dirty = 0
    for step in range(0, 500, stride):
        killed = machine.cli("path", before=killer, STEPS=step)
        if killed.code == 0:
            break
        assert killed.code == 99
        for entry in machine.entries():
            assert_whole(entry)
        dirty += bool(machine.leftovers())
        assert_whole(machine.cli("path").path)
        assert machine.leftovers() == []
        shutil.rmtree(machine.cache)
    assert killed.code == 0
    assert dirty >= 10 // stride


@pytest.mark.linux
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (9, -9)])
@pytest.mark.slow
def test_a_signal_during_the_download_leaves_no_entry(machine, mirror, number, code):
    content = sdk_zip("1.21.1")
    mirror.publish("1.21.1", [stall(content[:9000], len(content)), content])
    child = machine.start(LZ_SDK, "-q", "path")
    while not mirror.paths(".zip"):
        time.sleep(0.01)
    child.send_signal(number)
    assert machine.finish(child) == (code, "", "")
    assert len(mirror.paths(".zip")) == 1
    assert machine.entries() == []
    assert bool(machine.leftovers()) == (number == 9)
    assert_whole(machine.cli("path").path)
    assert machine.leftovers() == []


def rewrite_manifest(root, **changes):
    manifest = json.loads((root / "manifest.json").read_text())
    (root / "manifest.json").write_text(json.dumps({**manifest, **changes}))


DAMAGE = {
    "deleted": lambda root: (root / "include/level_zero/loader/ze_loader.h").unlink(),
    "truncated": lambda root: (root / HEADER).write_text(""),
    "entry gone": shutil.rmtree,
    "no manifest": lambda root: (root / "manifest.json").unlink(),
    "garbled manifest": lambda root: (root / "manifest.json").write_bytes(b"\0\xff{"),
    "manifest of a list": lambda root: (root / "manifest.json").write_text("[]"),
    "manifest of no files": lambda root: rewrite_manifest(root, files={}),
    "manifest of an infinite size": lambda root: (root / "manifest.json").write_text(
        re.sub(r'"size": \d+', '"size": 1e999', (root / "manifest.json").read_text())
    ),
    "manifest of another release": lambda root: rewrite_manifest(root, release="1.2.3"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.slow
def test_a_damaged_entry_is_rebuilt_as_the_release_that_it_was(machine, mirror, damage):
    mirror.publish("1.21.1")
    mirror.publish("1.22.1")
    root = machine.cli("install", "1.21.1").path
    DAMAGE[damage](root)
    assert machine.cli("path").path == root
    assert_whole(root)


@pytest.mark.parametrize(
    "garbage", [b"", b"\xff\0\xfe", b"../../etc", b"[" * 100_000, None], ids=range(5)
)
@pytest.mark.slow
def test_corrupt_state_files_are_rewritten(machine, garbage):
    root = machine.install("1.21.1")
    state = machine.cache / ".lz-sdk"
    for record in [*state.glob("chosen-*"), *state.glob("start-*"), state / "failed-sdk"]:
        record.unlink(missing_ok=True)
        record.mkdir() if garbage is None else record.write_bytes(garbage)
    machine.add_triton()
    assert machine.import_triton() == (0, f"{root}\n", "")
    assert machine.environ_after()["ZE_PATH"] == str(root)


def test_an_entry_of_a_newer_format_is_left_alone(machine, mirror):
    mirror.publish("1.21.1")
    newer = machine.cli("path").path
    rewrite_manifest(newer, format=2, files="another shape")
    before = machine.snapshot(newer)
    root = machine.cli("path").path
    assert root != newer
    assert_whole(root)
    assert "a newer level-zero-sdk created it" in machine.cli("clean", "--all").err
    assert machine.entries() == [newer]
    assert machine.snapshot(newer) == before


def test_the_cache_keeps_kinds_of_entry_apart(tmp_path):
    store, notes = Cache(tmp_path), Kind("notes", str.isalpha, ("a.txt",))
    with locked_stage(store, notes.prefix) as stage:
        tree = write_tree(stage / "tree", {"a.txt": "text"})
        entry = store.publish(tree, notes, "mine", "a test", "ab" * 32)
    assert entry.root.name == "notes-mine-abababababab"
    assert entry.state(checksums=True) == "ok"
    assert [found.root for found in store.entries(notes)] == [entry.root]
    assert store.entries(Kind("other", str.isalpha)) == []


def test_only_a_folder_with_an_entrys_name_is_an_entry():
    rng = random.Random(7)
    kind = Kind("notes", re.compile("a(-a)*").fullmatch)
    form = re.compile("notes-(?:(a(?:-a)*)|unversioned)-[0-9a-f]{12}(?:-[0-9]{1,11})?")
    words = ["a", "a", "unversioned", "2", "", "b", "ab" * 6, "12" * 6, "AB" * 6, "ab" * 7]
    labels = set()
    for _ in range(5000):
        parts = [rng.choice(["notes", "notes", "note"]), *rng.choices(words, k=rng.randrange(5))]
        name = "-".join(parts)
        entry, match = kind.entry_at(Path(name)), form.fullmatch(name)
        assert (entry and [entry.label]) == (match and [match[1]]), name
        labels.update([entry.label] if entry else [])
    assert labels >= {None, "a", "a-a"}


def test_a_cache_in_format_1_opens(machine):
    """Written out by hand: users have such caches, whatever the code comes to write."""
    files = sdk_files("1.21.1")
    manifest = {"format": 1, "release": "1.21.1", "source": "a mirror", "sha256": "ab" * 32}
    manifest["files"] = {name: {"size": len(c), "sha256": sha256(c)} for name, c in files.items()}
    root = write_tree(machine.cache / "sdk-1.21.1-abababababab", files)
    write_tree(root, {"manifest.json": json.dumps(manifest)})
    machine.install("1.22.1")
    platform = "win32" if WINDOWS else "linux"
    write_tree(machine.cache, {f".lz-sdk/chosen-{platform}-none": root.name})
    assert machine.cli("path", LZ_SDK_OFFLINE="1").path == root


def test_a_busy_cache_does_not_hold_up_an_import_that_has_a_near_match(machine):
    from filelock import FileLock

    root = machine.install("1.21.1")
    next(machine.cache.glob(".lz-sdk/chosen-*")).unlink()
    machine.add_triton()
    with FileLock(machine.cache / ".lz-sdk/lock"):
        assert machine.import_triton(fast_clock(20)) == (0, f"{root}\n", "")
        machine.cli("install", before=fast_clock(300)).refused("Another process")


def test_taking_the_lock_keeps_the_draft_state_file_of_another_process(machine):
    zipped = machine.add_zip("1.21.1")
    machine.add_triton()
    code = """
        import os, subprocess, sys
        real = os.replace
        def replace(source, target):
            if "start-" in str(target):
                subprocess.run([sys.executable, "-m", "level_zero_sdk", "clean"], check=True)
            real(source, target)
        os.replace = replace
    """
    root = machine.cli("install", zipped, before=code).path
    assert machine.environ_after()["ZE_PATH"] == str(root)


def test_a_file_system_without_locks_is_named(machine):
    before = """
        import filelock
        def refuse(*args, **kwargs):
            raise NotImplementedError
        filelock.FileLock.acquire = refuse
    """
    machine.cli("path", before=before).refused("does not support file locks")


@pytest.mark.linux
class TestDisks:
    def test_a_read_only_cache_that_has_the_sdk_works(self, machine):
        machine.set_loader("1.21.1")
        root = machine.install("1.21.1")
        machine.add_triton()
        for path in [*machine.cache.rglob("*"), machine.cache]:
            path.chmod(path.stat().st_mode & ~0o222)
        machine.wrapper, before = rigs.unprivileged(), machine.snapshot()
        assert machine.cli("path") == (0, f"{root}\n", "")
        environ = machine.environ_after("import triton")
        assert Path(environ["LIBRARY_PATH"]).is_relative_to(machine.folder / "tmp")
        machine.set_loader("1.22.1")
        assert machine.cli("path", LZ_SDK_OFFLINE="1").path == root
        machine.cli("clean", "--all").refused("Cannot write")
        assert machine.snapshot() == before

    @pytest.mark.parametrize("closed", ["the cache", "its content", "the folder above"])
    def test_an_unreadable_cache_is_not_called_empty(self, machine, closed):
        machine.cache = machine.env["LZ_SDK_CACHE"] = machine.folder / "above/cache"
        machine.install("1.21.1")
        paths = {"the cache": [machine.cache], "the folder above": [machine.cache.parent]}
        for path in paths.get(closed) or list(machine.cache.iterdir()):
            path.chmod(0)
        machine.wrapper = rigs.unprivileged()
        for words in (["list"], ["list", "--json"], ["clean"], ["-q", "path"]):
            done = machine.cli(*words, LZ_SDK_OFFLINE="1")
            done.refused("Cannot read", "Permission denied", "make it readable")
        checks = machine.cli("doctor", "--quick", "--json").json["checks"]
        assert "Cannot read" in next(check["detail"] for check in checks if check["id"] == "sdk")

    @pytest.mark.parametrize("name", ["LZ_SDK_CACHE", "LZ_SDK_MIRROR"])
    def test_a_relative_path_in_a_deleted_folder_is_reported(self, machine, name):
        script = "/bin/mkdir gone && cd gone && /bin/rmdir ../gone && exec lz-sdk path"
        done = machine.run("/bin/sh", "-c", script, ZE_PATH="sdk", **{name: "relative"})
        done.refused("relative is a relative path", "no longer exists")

    def test_a_full_disk_loses_nothing(self, machine, mirror):
        mirror.publish("1.21.1")
        mirror.publish("1.22.1")
        machine.cache.mkdir()
        machine.wrapper = rigs.with_mounts(f"mount -t tmpfs -o size=80k none {machine.cache}")
        script = """
            lz-sdk -q install 1.21.1 && lz-sdk -q install 1.22.1; echo $?
            /bin/cat /dev/zero > cache/filler 2> /dev/null
            lz-sdk path; /bin/ls cache/.lz-sdk/staging
        """
        done = machine.run("/bin/sh", "-c", script)
        first, code, again = done.out.splitlines()
        assert code == "1"
        assert again == first
        assert re.search("No space left on device.*\nfix: Free some disk space", done.err)

    @pytest.mark.parametrize("home", ["/dev/null", "/proc/nowhere"])
    def test_the_temporary_folder_is_used_without_a_writable_home(self, machine, mirror, home):
        mirror.publish("1.21.1")
        machine.env.update(HOME=home, LZ_SDK_CACHE=None)
        machine.add_triton()
        root = machine.import_triton().path
        assert_whole(root)
        assert root.parents[1] == machine.folder / "tmp"
        assert stat.S_IMODE(root.parent.stat().st_mode) == 0o700
        assert machine.cli("path").path == root
        assert len(mirror.paths(".zip")) == 1

    def test_a_user_without_a_passwd_entry_gets_an_sdk(self, machine, mirror):
        mirror.publish("1.21.1")
        machine.wrapper = rigs.works("unshare", "--map-user=54321")
        root = machine.cli("path", HOME=None, LZ_SDK_CACHE=None).path
        assert root.parent.name.startswith("level-zero-sdk-54321-")

    @pytest.mark.parametrize("plant", ["open to all", "link", "another owner"])
    @pytest.mark.slow
    def test_a_planted_temporary_folder_is_not_used(self, machine, mirror, plant):
        mirror.publish("1.21.1")
        machine.env.update(HOME="/dev/null", LZ_SDK_CACHE=None)
        planted = machine.install("1.22.1").parent
        if plant == "open to all":
            planted.chmod(0o777)
        elif plant == "link":
            planted.symlink_to(planted.rename(machine.folder / "elsewhere"))
        elif os.geteuid() == 0:
            os.chown(planted, 54321, 54321)
        else:
            rigs.missing("only root can give a folder away")
        root = machine.cli("path").path
        assert release_in(root) == "1.21.1"
        assert machine.cli("path").path == root
        assert len(mirror.paths(".zip")) == 1

    def test_a_cache_that_becomes_writable_takes_over(self, machine):
        machine.cache.mkdir(0o500)
        machine.wrapper = rigs.unprivileged()
        assert machine.install("1.22.1").is_relative_to(machine.folder / "tmp")
        machine.cache.chmod(0o700)
        root = machine.install("1.21.1")
        assert root.parent == machine.cache
        assert machine.cli("path").path == root

    def test_other_users_can_read_an_entry(self, machine):
        root = machine.cli(
            "install", machine.add_zip("1.21.1"), before="import os; os.umask(0o022)"
        ).path
        assert {stat.S_IMODE(path.stat().st_mode) for path in (root, *root.rglob("*"))} == {
            0o755,
            0o644,
        }


@pytest.mark.windows
class TestWindows:
    def test_a_refused_rename_is_retried(self, machine):
        """Wine allows renaming a folder with an open file in it, so the refusal is injected."""
        before = """
            import os
            real, refusals = os.replace, [PermissionError(13, "denied")] * 5
            def replace(source, target):
                if os.path.isdir(source) and refusals:
                    raise refusals.pop()
                real(source, target)
            os.replace = replace
        """
        assert_whole(machine.cli("install", machine.add_zip("1.21.1"), before=before).path)

    def test_a_state_file_that_a_scanner_holds_open_is_still_written(self, machine):
        machine.install("1.21.1")
        with open(next(machine.cache.glob(".lz-sdk/chosen-*"))) as held:
            threading.Timer(4, held.close).start()
            root = machine.install("1.22.1")
        assert machine.cli("path").path == root

    def test_a_cache_path_may_have_spaces_and_non_ascii_letters(self, machine):
        machine.env["LZ_SDK_CACHE"] = machine.folder / "my 缓存 é"
        root = machine.install("1.21.1")
        assert machine.environ_after()["ZE_PATH"] == str(root)
