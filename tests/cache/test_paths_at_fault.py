"""An error points at what is wrong, and advises nothing that would fail in the same way."""

import pytest
from support.servers import stall
from support.zips import asset, make_zip, sha256, write_tree


@pytest.mark.portable
@pytest.mark.parametrize("name", [".lz-sdk", ".lz-sdk/staging"])
def test_a_file_in_place_of_a_cache_folder_is_reported(machine, name):
    write_tree(machine.cache, {name: "mine", "sdk-1.21.1-0123456789ab/a": ""})
    machine.cli("clean").refused("Cannot write", name.rpartition("/")[2] + "'")
    assert (machine.cache / name).read_text() == "mine"


@pytest.mark.portable
def test_a_folder_in_place_of_a_lock_file_is_reported(machine):
    zipped = machine.add_zip("1.21.1")
    for lock, words in [
        ("cache/.lz-sdk/lock", ["install"]),
        ("out/.lz-sdk-lock", ["mirror", "out"]),
    ]:
        (machine.folder / lock).mkdir(parents=True)
        machine.cli(*words, zipped).refused("it is a folder", lock.rpartition("/")[2] + "'")


@pytest.mark.parametrize("words", [["path"], ["mirror", "out"]])
def test_a_bad_zip_gets_no_advice_to_download_it_by_hand(machine, mirror, words):
    mirror.publish("1.21.1", route=stall(b"PK", length=65 << 20))
    mirror.publish("1.22.1", content=make_zip({"../outside": b""}))
    for version, why in [("1.21.1", "larger than 64 MB"), ("1.22.1", "unsafe name")]:
        done = machine.cli(*words, LZ_SDK_VERSION=version)
        done.refused(why)
        assert "FILE" not in done.err


def test_a_zip_missing_from_the_mirrors_index_gives_a_warning(machine):
    share = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
    machine.env["LZ_SDK_MIRROR"] = share
    assert "unchecked" not in machine.cli("install").err
    (share / "SHA256SUMS").write_text(f"{sha256(b'')}  {asset('1.22.1')}\n")
    done = machine.cli("-q", "install", "--force")
    assert done.code == 0
    assert f"{share / asset('1.21.1')} is not in the mirror's SHA256SUMS" in done.err
    machine.cli("mirror", share, share / asset("1.21.1"))
    assert machine.cli("-q", "install", "--force").err == ""
