import random

import pytest
from packaging.version import Version

from level_zero_sdk import SdkError
from level_zero_sdk._errors import BadFileError, SourceError
from level_zero_sdk._release import Release
from level_zero_sdk._sdk import release_zip, sources
from level_zero_sdk._sdk.cached import Request


def ranked(kind, loader, *texts):
    items = [type("Offer", (), {"release": text and Release.parse(text)}) for text in texts]
    want = Request(kind, loader and Release.parse(loader))
    return [item.release and str(item.release) for item in want.rank(items)]


@pytest.mark.parametrize("text", ["1.28.2", "v1.28.2", "V1.28.2", " 1.28.2\n", "1.028.02"])
def test_a_version_is_accepted_as_people_type_it(text):
    assert Release.parse(text) == Release(1, 28, 2)


@pytest.mark.parametrize(
    "text",
    ["", "latest", "1.28", "1.28.2.0", "1.28.x", "../1.2.3", "١.٢.٣", "1.2." + "9" * 5000, 1.28],
    ids=lambda text: ascii(text)[:20],
)
def test_an_invalid_version_is_refused_with_an_example(text):
    with pytest.raises(SdkError, match="Use three numbers"):
        Release.parse(text)


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("level-zero-win-sdk-1.28.2.zip", (1, 28, 2)),
        ("level-zero-win-sdk-1.28.2 (1).zip", (1, 28, 2)),
        ("level-zero-win-sdk-1.28.2(2).ZIP", (1, 28, 2)),
        ("level-zero-win-sdk-1.28.2 - Copy.zip", (1, 28, 2)),
        ("level-zero-sdk_1.14.0.zip", (1, 14, 0)),
        ("level-zero_1.9.4_win-sdk.zip", (1, 9, 4)),
        ("level-zero-win-sdk-1.28.2.zip.sig", None),
        ("level-zero-1.28.2.zip", None),
    ],
)
def test_the_release_is_read_from_a_file_name(name, release):
    assert release_zip.parse_name(name) == release


def test_nearest_is_older_newest_first_then_newer_oldest_first():
    offers = ("1.30.0", None, "1.9.4", "1.25.0", "1.7.15", "1.100.0", "1.20.2")
    expected = ["1.20.2", "1.9.4", "1.25.0", "1.30.0", "1.100.0", None]
    assert ranked("nearest", "1.24.2", *offers) == expected


def test_an_old_loader_matches_any_patch_release():
    assert ranked("exact", "1.9.0", "1.8.12", "1.9.9") == ["1.9.9"]
    assert ranked("nearest", "1.9.0", "1.8.12", "1.9.9") == ["1.9.9", "1.8.12"]
    assert ranked("exact", "1.28.0", "1.28.2") == []
    assert ranked("pinned", "1.9.0", "1.9.9") == []


def test_ordering_agrees_with_packaging():
    rng = random.Random(2)
    for _ in range(300):
        loader, *offers = {f"1.{rng.randrange(18, 120)}.{rng.randrange(15)}" for _ in range(9)}
        ordered = sorted(offers, key=Version)
        older = [text for text in ordered if Version(text) < Version(loader)]
        assert ranked("nearest", loader, *offers) == older[::-1] + ordered[len(older) :]
        assert ranked("nearest", None, *offers) == ordered[::-1]


def test_a_bad_file_is_reported_even_after_many_other_errors():
    errors = [BadFileError("The zip is bad.", "Replace it")]
    errors += [SourceError(f"Source {number} failed.", "Try again") for number in range(6)]
    combined = sources.combine_errors(Request("nearest", None), errors, ())
    assert combined.problem.endswith("The zip is bad.")
    assert combined.fix == "Replace it."
