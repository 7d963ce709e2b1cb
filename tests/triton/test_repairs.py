"""Which alternatives a build gets, in which order, and what happens if a repair fails."""

from pathlib import Path

import pytest

from level_zero_sdk._explain.known.table import PROBLEMS
from level_zero_sdk._triton import oneapi, repairs
from level_zero_sdk._triton.calls import Build

BUILD = Build("spirv_utils", b"#include <Python.h>", [], [], [], [])


@pytest.mark.parametrize(
    ("clash", "failure", "causes", "expected"),
    [
        ("certain", None, [], ["prebuilt", "oneapi-clash"]),
        ("certain", "cached", [], ["prebuilt", "oneapi-clash", "stale-cache"]),
        (None, None, [], ["prebuilt"]),
        (None, "cached", [], ["prebuilt", "stale-cache", "oneapi-clash"]),
        (None, "load", [], ["oneapi-clash"]),
        (None, "compile", ["sycl-headers"], ["oneapi-clash"]),
        (None, "compile", ["sdk-missing"], []),
    ],
)
def test_a_oneapi_clash_goes_first_only_if_certain(monkeypatch, clash, failure, causes, expected):
    monkeypatch.setattr(repairs, "_find_prebuilt", lambda build, cache: b"library")
    monkeypatch.setattr(oneapi, "find_system_oneapi", lambda build: Path("oneapi"))
    monkeypatch.setattr(oneapi, "find_certain_clash", lambda root, environ: clash)
    errors = []
    alternatives = repairs.list_alternatives(BUILD, None, errors, failure, causes)
    assert [each.cache_key.split()[0] for each in alternatives] == expected
    assert errors == []


def test_each_failed_repair_is_saved_under_a_known_problem_and_stops_no_other(monkeypatch):
    def fail(*args):
        raise RuntimeError

    for name in ("lookup.has_any", "oneapi.find_system_oneapi", "oneapi.list_installations"):
        monkeypatch.setattr(f"{repairs.__name__}.{name}", fail)
    for name in (
        "gxx.is_needed",
        "toolchain.find_compiler",
        "python_headers.must_define_free_threading",
    ):
        monkeypatch.setattr(f"{repairs.__name__}.{name}", fail)
    errors = []
    assert repairs.list_alternatives(BUILD, None, errors, "cached") == []
    assert repairs.complete_build(BUILD, None, errors) == BUILD
    assert len(errors) == 6
    assert set(dict(errors)) <= {problem.id for problem in PROBLEMS}
