"""Hands Triton a prebuilt helper in place of a compile."""

import os
from functools import partial

from .. import _log
from .._machine import sycl
from .._machine.build import Build
from .._prebuilt import key, sources
from .._store.files import digest_of
from .cure import Repair, Situation


def _applies(situation: Situation) -> bool:
    return situation.build.name in key.FIXED and situation.failure in (None, "cached")


def _serve(situation: Situation) -> Build | None:
    build = situation.build
    try:
        library = sources.find(partial(key.label_of, build), os.environ, situation.store)
    except sources.DamagedError:
        _log.announce_once("leaving the compile to Triton, because a prebuilt helper is damaged")
        raise
    if library is None:
        error = sources.why_none(os.environ, situation.store)
        if error:
            raise error
        return None
    sycl.load_runtime()  # A prebuilt helper names no folder to find it in.
    return build._replace(library=library)


def _key(build: Build) -> str:
    return f"prebuilt {digest_of(build.library or b'')[:16]}"


REPAIR = Repair(
    problem="no-compiler",
    applies=_applies,
    change=_serve,
    notice="Triton gets prebuilt helpers in place of a compile",
    cache_key=_key,
    notice_if_it_fails="leaving the compile to Triton, because a prebuilt helper does not load",
)
