"""An error points at what is wrong, and advises nothing that would fail in the same way."""

import pytest
from support.servers import stall
from support.zips import asset, make_zip, sha256, write_tree


@pytest.mark.portable
@pytest.mark.parametrize("name", [".lz-sdk", ".lz-sdk/staging"])
def test_a_file_where_the_cache_has_a_folder(machine, name):
    write_tree(machine.cache, {name: "mine", "sdk-1.21.1-0123456789ab/a": ""})
    machine.cli("clean").refused("cannot write", name.rpartition("/")[2] + "'")
    assert (machine.cache / name).read_text() == "mine"


@pytest.mark.portable
def test_a_folder_where_a_lock_belongs(machine):
    zipped = machine.add_zip("1.21.1")
    for lock, words in [
        ("cache/.lz-sdk/lock", ["install"]),
        ("out/.lz-sdk-lock", ["mirror", "out"]),
    ]:
        (machine.folder / lock).mkdir(parents=True)
        machine.cli(*words, zipped).refused("it is a folder", lock.rpartition("/")[2] + "'")


@pytest.mark.parametrize("words", [["path"], ["mirror", "out"]])
def test_a_zip_that_would_be_refused_by_hand_too(machine, mirror, words):
    mirror.publish("1.21.1", route=stall(b"PK", length=65 << 20))
    mirror.publish("1.22.1", content=make_zip({"../outside": b""}))
    for version, why in [("1.21.1", "larger than 64 MB"), ("1.22.1", "unsafe name")]:
        done = machine.cli(*words, LZ_SDK_VERSION=version)
        done.refused(why)
        assert "FILE" not in done.err


def test_a_zip_that_the_mirrors_index_does_not_list(machine):
    share = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
    machine.env["LZ_SDK_MIRROR"] = share
    assert "unchecked" not in machine.cli("install").err
    (share / "SHA256SUMS").write_text(f"{sha256(b'')}  {asset('1.22.1')}\n")
    done = machine.cli("-q", "install", "--force")
    assert done.code == 0
    assert f"does not list {share / asset('1.21.1')}, so it is taken unchecked" in done.err
    machine.cli("mirror", share, share / asset("1.21.1"))
    assert machine.cli("-q", "install", "--force").err == ""
