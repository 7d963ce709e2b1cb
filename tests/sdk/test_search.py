"""The order of search, and the Python API."""

import pickle

import pytest
from support import rigs
from support.zips import asset, release_in, sdk_zip, write_tree

import level_zero_sdk


def found(machine, **variables):
    sdk = machine.cli("path", "--json", **variables).json
    return sdk["origin"], sdk["root"]


def test_the_public_names_are_importable_and_errors_can_be_pickled(tmp_path):
    assert level_zero_sdk.__all__ == [
        *("Check", "Finding", "Sdk", "SdkError"),
        *("activate", "arm", "doctor", "ensure", "explain", "find", "has_intel_gpu"),
    ]
    sdk = level_zero_sdk.Sdk(tmp_path, tmp_path, tmp_path, None, "cache")
    with pytest.raises(AttributeError):
        sdk.version = "1.2.3"
    error = pickle.loads(pickle.dumps(level_zero_sdk.SdkError("it failed", "do this")))
    assert str(error) == "it failed\nfix: do this."


@pytest.mark.portable
def test_find_downloads_nothing_and_ensure_does(machine, mirror):
    mirror.publish("1.21.1")
    mirror.publish("1.22.1")
    code = """
        import os, level_zero_sdk as lz
        before = dict(os.environ)
        assert lz.find() is None and not os.path.exists(os.environ["LZ_SDK_CACHE"])
        sdk = lz.ensure()
        assert (sdk.include_dir, sdk.library_dir) == (sdk.root / "include", sdk.root / "lib")
        assert lz.find() == lz.find("v1.22.1") == sdk and lz.find("1.21.1") is None
        print(sdk.version, sdk.origin, lz.ensure("1.21.1").version, lz.ensure().version)
        assert os.environ == before
    """
    assert machine.py(code) == (0, "1.22.1 cache 1.21.1 1.22.1\n", "")


def test_the_library_logs_its_messages(machine, mirror):
    mirror.publish("1.21.1")
    code = "import logging, level_zero_sdk as lz; logging.basicConfig(level='INFO'); lz.ensure()"
    assert "INFO:level_zero_sdk:level-zero-sdk: Downloading" in machine.py(code).err


@pytest.mark.portable
def test_each_search_step_takes_priority_over_the_next(machine):
    cached = machine.install("1.21.1")
    first, second, third = (machine.add_sdk(name) for name in "abc")
    conda = machine.add_sdk("conda/Library" if "PATHEXT" in machine.env else "conda")
    steps = [
        ("CONDA_PREFIX", machine.folder / "conda", "system", conda),
        ("CPATH", third / "include", "system", third),
        ("ZE_PATH", second, "environment", second),
        ("LEVEL_ZERO_V1_SDK_PATH", first, "environment", first),
        ("LZ_SDK_VERSION", "1.21.1", "cache", cached),
    ]
    for name, value, origin, root in steps:
        machine.env[name] = value
        assert found(machine) == (origin, str(root))


def test_only_a_folder_named_include_counts(machine):
    cached, own = machine.install("1.21.1"), machine.add_sdk("own")
    assert found(machine, INCLUDE=own / "lib") == ("cache", str(cached))
    assert found(machine, CPLUS_INCLUDE_PATH=f"{own}/include/") == ("system", str(own))


@pytest.mark.linux
def test_the_sdk_of_an_inactive_conda_environment_is_found(machine):
    prefix = machine.add_sdk("conda")
    (prefix / "conda-meta").mkdir()
    assert machine.cli("path", before=f"import sys; sys.prefix = {str(prefix)!r}").path == prefix


@pytest.mark.linux
def test_the_systems_own_sdk_and_loader_are_found(machine):
    """Debian's packages under /usr/local, known to the dynamic linker through its cache alone."""
    usr, hidden = rigs.rig("headers") / "usr", machine.folder / "opt"
    machine.wrapper = rigs.with_mounts(
        f"cp -a {usr}/lib/*-gnu {hidden} && ldconfig -X -C {hidden}/cache {hidden} && "
        f"mount --bind {hidden}/cache /etc/ld.so.cache && "
        f"mount --bind {usr}/include /usr/local/include"
    )
    done = machine.cli("-v", "env", "--shell", "json")
    assert f"Loader: {hidden}/libze_loader.so.1, version 1.8.x" in done.err
    assert done.json["ZE_PATH"] == "/usr/local"


@pytest.mark.linux
def test_the_hook_exports_the_result_of_the_last_search(machine):
    cached = machine.install("1.21.1")
    installed = machine.add_sdk("own") / "include"
    machine.wrapper = rigs.with_mounts(f"mount --bind {installed} /usr/local/include")
    assert found(machine) == ("system", "/usr/local")
    machine.wrapper = []
    assert "ZE_PATH" not in machine.environ_after()
    found(machine, LZ_SDK_VERSION="1.21.1")
    assert "ZE_PATH" not in machine.environ_after()
    found(machine)
    assert machine.environ_after()["ZE_PATH"] == str(cached)


@pytest.mark.linux
@pytest.mark.parametrize(
    ("loader", "expected"),
    [("1.22.1", "1.22.1"), ("1.23.0", "1.22.1"), ("1.20.0", "1.21.1"), (None, "1.24.1")],
)
def test_the_release_nearest_to_the_loader_is_chosen(machine, mirror, loader, expected):
    for version in ("1.21.1", "1.22.1", "1.24.1"):
        mirror.publish(version)
    if loader:
        machine.set_loader(loader)
    done = machine.cli("path")
    assert release_in(done.path) == expected
    assert ("Using the nearest" in done.err) == (loader not in (None, expected))


@pytest.mark.linux
def test_a_32_bit_loader_is_ignored(machine):
    machine.set_loader("1.22.1")
    other = write_tree(machine.folder / "i386", {"libze_loader.so.1": b"\x7fELF\x01"})
    machine.env["LD_LIBRARY_PATH"] = f"{other}:{machine.folder}/driver"
    assert "version 1.22.1" in machine.cli("-v", "path", LZ_SDK_OFFLINE="1").err


@pytest.mark.linux
def test_the_choice_holds_until_the_loader_changes_or_install_runs(machine, mirror):
    mirror.publish("1.21.1")
    machine.set_loader("1.22.1")
    machine.add_triton()
    assert release_in(machine.import_triton().path) == "1.21.1"
    mirror.publish("1.22.1")
    mirror.publish("1.24.1")
    mirror.requests.clear()
    assert release_in(machine.import_triton().path) == "1.21.1"
    assert mirror.requests == []
    machine.cli("install")
    assert release_in(machine.import_triton().path) == "1.22.1"
    machine.set_loader("1.24.1")
    assert release_in(machine.import_triton().path) == "1.24.1"


@pytest.mark.linux
def test_exact_from_any_source_comes_before_nearest_from_the_first(machine, mirror):
    write_tree(machine.own_copy() / "_bundle", {asset("1.21.1"): sdk_zip("1.21.1")})
    mirror.publish("1.22.1")
    mirror.publish("1.24.1")
    for loader, expected in [("1.25.0", "1.21.1"), ("1.22.1", "1.22.1"), ("1.26.0", "1.22.1")]:
        machine.set_loader(loader)
        assert release_in(machine.cli("path").path) == expected


def test_the_next_candidate_is_tried_after_a_bad_one(machine, mirror):
    mirror.publish("1.21.1")
    mirror.publish("1.22.1", route=sdk_zip("1.9.9"))
    mirror.publish("1.23.1")
    del mirror.routes[f"/{asset('1.23.1')}"]
    done = machine.cli("path")
    assert release_in(done.path) == "1.21.1"
    assert "1.22.1.zip: its SHA-256 is" in done.err


def test_a_pinned_release_is_never_substituted_or_saved_as_the_choice(machine, mirror):
    mirror.publish("1.21.1")
    machine.cli("path", LZ_SDK_VERSION="1.22.1").refused("Level Zero SDK 1.22.1")
    assert release_in(machine.cli("path", LZ_SDK_VERSION="v1.21.1").path) == "1.21.1"
    assert [entry["chosen"] for entry in machine.cli("list", "--json").json["entries"]] == [False]


@pytest.mark.parametrize("name", ["ZE_PATH", "LEVEL_ZERO_V1_SDK_PATH", "CPATH"])
@pytest.mark.parametrize("job", ["import", "install"])
def test_one_run_with_its_own_sdk_does_not_stop_the_export_for_later_runs(machine, name, job):
    cached = machine.install("1.21.1")
    own = machine.add_sdk("own")
    variables = {name: own / "include" if name == "CPATH" else own}
    machine.add_triton()
    if job == "import":
        assert machine.import_triton(**variables).path == own
    else:
        assert machine.cli("install", "1.21.1", **variables).path == cached
    assert machine.environ_after()["ZE_PATH"] == str(cached)
