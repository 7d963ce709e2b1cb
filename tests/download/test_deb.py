"""A Debian package is unpacked as dpkg-deb would, and never outside its folder."""

import io
import os
import random
import tarfile

import pytest
from support import rigs

from level_zero_sdk._download import deb
from level_zero_sdk._errors import BadFileError

pytestmark = pytest.mark.linux


def write_package(path, members, compression=""):
    """Write a package. A member is (name, content) or (name, link type, target)."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as tar:
        for name, *rest in members:
            info = tarfile.TarInfo(name)
            if len(rest) == 2:
                info.type, info.linkname = rest
                tar.addfile(info)
            else:
                info.size = len(rest[0])
                tar.addfile(info, io.BytesIO(rest[0]))
    header = f"{f'data.tar.{compression}'.rstrip('.'):<48}{len(data.getvalue()):<10}`\n"
    path.write_bytes(b"!<arch>\n" + header.encode() + data.getvalue())
    return path


def describe_tree(tree):
    return {
        str(path.relative_to(tree)): os.readlink(path)
        if path.is_symlink()
        else (path.is_dir() or path.read_bytes(), os.access(path, os.X_OK))
        for path in tree.rglob("*")
    }


def test_real_packages_give_the_same_files_as_dpkg_deb(tmp_path):
    packages = [*rigs.rig("headers").glob("*.deb"), *rigs.rig("compiler").glob("binutils*.deb")]
    assert len(packages) > 2
    for package in packages:
        deb.extract(package, tmp_path / "ours")
        rigs.tool(rigs.program("dpkg-deb"), "-x", package, tmp_path / "dpkg")
    assert describe_tree(tmp_path / "ours") == describe_tree(tmp_path / "dpkg")


@pytest.mark.parametrize("compression", ["", "gz", "xz", "bz2"])
def test_files_and_both_kinds_of_link_are_unpacked(tmp_path, compression):
    members = [
        ("./usr/a", b"text"),
        ("./usr/soft", tarfile.SYMTYPE, "a"),
        ("./usr/hard", tarfile.LNKTYPE, "./usr/a"),
    ]
    deb.extract(write_package(tmp_path / "p.deb", members, compression), tmp_path / "tree")
    assert os.readlink(tmp_path / "tree/usr/soft") == "a"
    assert (tmp_path / "tree/usr/hard").read_bytes() == b"text"


def test_no_package_reads_or_writes_outside_the_tree(tmp_path):
    rng = random.Random(38)
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_bytes(b"private")
    names = [
        "a",
        "b",
        "a/a",
        "b/a",
        "..",
        "../../outside/a",
        f"{outside}/a",
        "a/../../../outside/b",
    ]
    targets = ["a", "..", "../../outside", "../../outside/a", str(outside), f"{outside}/a"]
    outcomes = set()
    for number in range(400):
        members = [
            (rng.choice(names), b"new")
            if rng.random() < 0.5
            else (
                rng.choice(names),
                rng.choice([tarfile.SYMTYPE, tarfile.LNKTYPE]),
                rng.choice(targets),
            )
            for _ in range(rng.randint(1, 3))
        ]
        tree = tmp_path / str(number) / "tree"
        try:
            deb.extract(write_package(tmp_path / "p.deb", members), tree)
            outcomes.add("unpacked")
        except (BadFileError, OSError):
            outcomes.add("refused")
        assert describe_tree(outside) == {"a": (b"private", False)}, members
        assert os.listdir(tree.parent) == ["tree"], members
        assert (b"private", False) not in describe_tree(tree).values(), members
    assert outcomes == {"unpacked", "refused"}


@pytest.mark.parametrize("size", [0, 5, 40, 100])
def test_a_truncated_package_is_refused_by_name(tmp_path, size):
    package = write_package(tmp_path / "p.deb", [("a", random.Random(1).randbytes(5000))], "xz")
    package.write_bytes(package.read_bytes()[:size])
    with pytest.raises(BadFileError, match=r"Cannot unpack p\.deb"):
        deb.extract(package, tmp_path / "tree")
