import random
import stat
import struct
import tracemalloc
import zipfile
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from support.zips import HEADER, make_zip, read_tree, sdk_files, sdk_zip

from level_zero_sdk import SdkError
from level_zero_sdk._download import zips
from level_zero_sdk._sdk import release_zip

FILES = sdk_files("1.21.1")


@pytest.fixture
def unpack(tmp_path):
    def unpack(content, name="tree"):
        zips.unpack(content, "a.zip", release_zip.select_files, tmp_path / name)
        return read_tree(tmp_path / name)

    return unpack


def test_backslashes_become_folders(unpack):
    assert unpack(sdk_zip("1.21.1")) == FILES


@pytest.mark.parametrize("top", ["sdk/", "./", "Downloads/level-zero (1)/", "sdk\\"])
def test_a_zip_that_was_unpacked_and_zipped_again_is_accepted(unpack, top):
    litter = {f"__MACOSX/{top}{HEADER}": b"x", f"{top}.DS_Store": b"x", f"{top}include/": b""}
    assert unpack(make_zip({**litter, **{top + name: c for name, c in FILES.items()}})) == FILES


@pytest.mark.parametrize(
    "name",
    [
        *("../evil", "..\\evil", "include/../../evil", "include\\..\\..\\evil", "/evil", "\\evil"),
        *("C:/evil", "C:evil", "\\\\host\\share\\evil", "lib/a:stream", "lib/NUL", "lib/com1.h"),
        *("lib/.. /evil", "lib/a\0b", "a/" * 200),
    ],
    ids=lambda name: ascii(name[:20]),
)
def test_an_unsafe_name_refuses_the_whole_zip(unpack, tmp_path, name):
    with pytest.raises(SdkError, match="unsafe name"):
        unpack(make_zip({**FILES, name: b"x"}))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({**FILES, "lib/link": (b"/etc", stat.S_IFLNK | 0o777)}, "a link"),
        ({**FILES, HEADER.upper(): b"x"}, "two entries"),
        ({**FILES, "lib": b"x"}, "both as a file and as a folder"),
        ({f"{top}/{name}": c for top in "ab" for name, c in FILES.items()}, "more than one SDK"),
        ({"level-zero-1.21.1/include/ze_api.h": b"x"}, "source archive"),
        ({"notes.txt": b"x"}, "not a Level Zero SDK"),
    ],
)
def test_an_unacceptable_zip_is_refused_with_the_reason(unpack, files, words):
    with pytest.raises(SdkError, match=words):
        unpack(make_zip(files))


@pytest.mark.windows
def test_windows_needs_the_import_library(unpack):
    with pytest.raises(SdkError, match=r"has no lib/ze_loader\.lib"):
        unpack(make_zip({HEADER: b"x"}))


def too_many_entries():
    content = make_zip({**FILES, **{str(n): b"" for n in range(10_000)}}, zipfile.ZIP_STORED)
    return content[:-14] + struct.pack("<HH", 3, 3) + content[-10:]  # It claims to have three.


def declaring(size, content):
    """A zip whose last entry declares this size."""
    zipped = make_zip({**FILES, "big": content})
    start = zipped.rindex(b"PK\x01\x02") + 24
    return zipped[:start] + struct.pack("<I", size) + zipped[start + 4 :]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (too_many_entries, "more than 10,000 entries"),
        (lambda: declaring(257 << 20, b"x"), "more than 256 MB"),
        (lambda: declaring(10, bytes(50 << 20)), "not a readable zip"),
        (lambda: make_zip(FILES, zipfile.ZIP_BZIP2), "other than deflate"),
    ],
)
def test_limits_hold_in_bounded_memory(unpack, make, words):
    content = make()
    tracemalloc.start()
    with pytest.raises(SdkError, match=words):
        unpack(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


def test_no_accepted_name_leaves_the_folder():
    rng = random.Random(6)
    pieces = ["..", ".", "/", "\\", "a", "b", "C:", " ", "é", "nul", ":", "~"]
    names = ("".join(rng.choices(pieces, k=rng.randrange(1, 7))) for _ in range(20_000))
    accepted = [path for name in names if (path := zips.to_safe_path(name))]
    assert len(accepted) > 1000
    for path in accepted:
        for parsed in (PurePosixPath(path), PureWindowsPath(path)):
            assert not parsed.anchor
            assert all(part.strip(". ") for part in parsed.parts)


def test_a_mutated_zip_unpacks_or_raises_sdk_error(unpack):
    rng = random.Random(7)
    files = {name: content[:60] for name, content in FILES.items()}
    original, refused = make_zip(files), 0
    for number in range(1000):
        content = bytearray(original)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([1, 1, 1, 4])] = rng.choice(
                [rng.randbytes(1), b"\xff" * 4]
            )
        try:
            assert unpack(bytes(content), str(number))[HEADER] == files[HEADER]
        except SdkError:
            refused += 1
    assert 0 < refused < 1000
