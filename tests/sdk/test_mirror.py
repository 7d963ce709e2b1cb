"""Reading a mirror, and writing one."""

import pytest
from support.servers import Server
from support.zips import asset, make_zip, read_tree, release_in, sdk_zip, sha256, write_tree

ZIP, NAME = sdk_zip("1.21.1"), asset("1.21.1")


def mirror_files(folder):
    return {name: content for name, content in read_tree(folder).items() if name != ".lz-sdk-lock"}


@pytest.fixture
def folder(machine):
    machine.env.update(LZ_SDK_MIRROR=machine.folder / "share", LZ_SDK_OFFLINE="1")
    return machine.folder / "share"


@pytest.mark.parametrize("path", [NAME, f"v1.21.1/{NAME}", "level-zero-win-sdk-1.21.1 (1).zip"])
def test_a_folder_needs_no_index_but_is_verified_against_one(machine, folder, path):
    write_tree(folder, {path: ZIP, "SHA256SUMS": f"{'0' * 64} *{NAME}\r\n".encode("utf-16")})
    machine.cli("path").refused("has the wrong checksum", sha256(ZIP))
    (folder / "SHA256SUMS").unlink()
    assert release_in(machine.cli("path").path) == "1.21.1"


def test_the_catalogs_checksum_overrides_a_folders_index(machine, folder):
    write_tree(folder, {asset("1.34.0"): ZIP, "SHA256SUMS": f"{sha256(ZIP)}  {asset('1.34.0')}"})
    machine.cli("path").refused("expected 3050280cc94b")


def test_an_unusable_mirror_folder_is_reported(machine, folder):
    machine.cli("path").refused("is not a folder")
    (folder / "SHA256SUMS").mkdir(parents=True)
    machine.cli("path").refused("Cannot read", "SHA256SUMS")
    (folder / "SHA256SUMS").rmdir()
    machine.cli("path").refused("The mirror does not have it")
    with open(folder / NAME, "wb") as file:
        file.truncate(65 << 20)
    machine.cli("path").refused("larger than 64 MB")


@pytest.mark.parametrize(
    ("listed", "served"),
    [(f"./v1.21.1/{NAME}", f"v1.21.1/{NAME}"), (f"/home/me/{NAME}", NAME), (f"../{NAME}", NAME)],
)
def test_a_url_follows_its_index_but_stays_in_its_folder(machine, mirror, listed, served):
    mirror.routes.update(
        {"/lz/SHA256SUMS": f"{sha256(ZIP)}  {listed}".encode(), f"/lz/{served}": ZIP}
    )
    assert release_in(machine.cli("path", LZ_SDK_MIRROR=f"{mirror.url}/lz/").path) == "1.21.1"


@pytest.mark.parametrize("path", [f"/v1.21.1/{NAME}", f"/{NAME}"])
def test_a_url_without_an_index_provides_only_zips_with_known_checksums(machine, mirror, path):
    mirror.routes[path] = ZIP
    machine.cli("install", "1.21.1").refused("1.21.1")
    assert mirror.paths(".zip") == []
    assert machine.cli("install", "1.21.1", "--sha256", sha256(ZIP)).code == 0
    machine.set_catalog({"1.21.1": sha256(ZIP)})
    assert release_in(machine.cli("path", LZ_SDK_CACHE="other").path) == "1.21.1"


def test_offline_mode_does_not_contact_a_mirror(machine, mirror):
    mirror.publish("1.21.1")
    machine.cli("path", LZ_SDK_OFFLINE="yes").refused("LZ_SDK_OFFLINE")
    assert mirror.requests == []


class TestWriting:
    def test_a_written_mirror_works_as_a_folder_and_from_a_web_server(self, machine, github):
        machine.set_catalog({"1.21.1": sha256(ZIP)})
        github.release("1.21.1")
        github.release("1.22.1")
        out = machine.folder / "out"
        assert machine.cli("mirror", out).path == out / NAME
        assert machine.cli("mirror", out, "1.21.1", "v1.22.1").code == 0
        assert len(github.paths("/blob/")) == 2
        zips = {asset(version): sdk_zip(version) for version in ("1.21.1", "1.22.1")}
        index = "".join(f"{sha256(content)}  {name}\n" for name, content in zips.items())
        assert mirror_files(out) == {**zips, "SHA256SUMS": index.encode()}
        assert not machine.cache.exists()

        assert (
            release_in(machine.cli("path", LZ_SDK_MIRROR=out, LZ_SDK_OFFLINE="1").path) == "1.22.1"
        )
        with Server() as web:
            web.routes = {f"/{name}": content for name, content in read_tree(out).items()}
            done = machine.cli("path", LZ_SDK_MIRROR=web.url, LZ_SDK_CACHE="other")
        assert release_in(done.path) == "1.22.1"

    @pytest.mark.portable
    def test_the_users_lines_are_kept_and_a_damaged_zip_is_replaced(self, machine, mirror):
        mirror.publish("1.21.1")
        theirs = f"# ours\r\n{'A' * 64} *notes.txt\r\n{'0' * 64} *{NAME}\r\n"
        out = write_tree(
            machine.folder / "out", {"SHA256SUMS": theirs.encode("utf-16"), NAME: "cut"}
        )
        assert machine.cli("mirror", out).code == 0
        index = f"# ours\n{'A' * 64} *notes.txt\n{sha256(ZIP)}  {NAME}\n"
        assert mirror_files(out) == {"SHA256SUMS": index.encode(), NAME: ZIP}

    @pytest.mark.slow
    def test_concurrent_writers_leave_a_complete_index(self, machine, mirror):
        """Each pauses between reading the index and replacing it, where a line would be lost."""
        versions = [f"1.21.{patch}" for patch in range(6)]
        for version in versions:
            mirror.publish(version)
        code = """if True:
            import os, runpy, time
            real = os.replace
            os.replace = lambda *paths: time.sleep(0.3) or real(*paths)
            runpy.run_module("level_zero_sdk", run_name="__main__")
        """
        writers = [machine.start(machine.python, "-c", code, "mirror", "out", v) for v in versions]
        assert [machine.finish(writer).code for writer in writers] == [0] * 6
        lines = (machine.folder / "out/SHA256SUMS").read_text().splitlines()
        assert set(lines) == {f"{sha256(sdk_zip(v))}  {asset(v)}" for v in versions}

    def test_one_failed_release_does_not_stop_the_others(self, machine, mirror):
        mirror.publish("1.21.1")
        mirror.publish("1.23.1", content=make_zip({"a.txt": b""}))
        done = machine.cli("-q", "mirror", "out", "1.22.1", "1.23.1", "1.21.1")
        done.refused("SDK 1.22.1", "not a Level Zero SDK")
        assert set(mirror_files(machine.folder / "out")) == {NAME, "SHA256SUMS"}
        machine.cli("mirror", f"out/{NAME}", "1.21.1").refused("is not a folder")
        machine.cli("mirror", f"out/{NAME}/a", "1.21.1").refused("Cannot write to", NAME)

    @pytest.mark.linux
    @pytest.mark.slow
    def test_the_default_adds_the_loaders_release_if_there_is_one(self, machine, github):
        machine.set_catalog({"1.21.1": sha256(ZIP)})
        machine.set_loader("1.22.1")
        github.release("1.21.1")
        assert machine.cli("mirror", "out").path.name == NAME
        github.release("1.22.1")
        assert len(machine.cli("mirror", "out").out.splitlines()) == 2
        assert machine.cli("mirror", "pin", LZ_SDK_VERSION="1.22.1").path.name == asset("1.22.1")
