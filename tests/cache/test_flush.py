"""Native code reaches the disk before its cache entry becomes visible."""

import os

from support.zips import write_tree

from level_zero_sdk._cache import Cache
from level_zero_sdk._cache.staging import locked_stage
from level_zero_sdk._gpu_runtime.cached import RUNTIME


def test_libraries_are_flushed_before_the_entry_is_published(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("LZ_SDK_CACHE", str(cache))
    content = {"lib/a.so.1": b"\x7fELF" + bytes(10), "bin/b.dll": b"MZ" + bytes(20), "c.h": b"text"}
    flushed = []

    def fsync(descriptor, real_fsync=os.fsync):
        real_fsync(descriptor)
        flushed.append((os.fstat(descriptor).st_size, list(cache.glob("runtime-*"))))

    monkeypatch.setattr(os, "fsync", fsync)
    store = Cache()
    with locked_stage(store, RUNTIME.prefix) as stage:
        entry = store.publish(
            write_tree(stage / "tree", content), RUNTIME, "loader-1", "", "0" * 64
        )
    assert entry.root.is_dir()
    assert sorted(flushed) == [(14, []), (22, [])]
