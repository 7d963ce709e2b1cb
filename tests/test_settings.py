import os
import random
from pathlib import Path

import pytest

import _level_zero_sdk_hook as hook
from level_zero_sdk import SdkError, _marker, _settings
from level_zero_sdk._release import Release


def as_typed(rng, value):
    quote = rng.choice(["", '"', "'"])
    return " " * rng.randrange(3) + quote + value + quote + rng.choice(["", " ", "\r\n"])


def test_empty_means_unset():
    names = ("VERSION", "CACHE", "MIRROR", "OFFLINE", "DISABLE", "COMPILER")
    for value in ("", " ", '""'):
        settings = _settings.read({f"LZ_SDK_{name}": value for name in names})
        assert settings[1:] == (None, None, None, False, False, True)


def test_values_as_people_type_them(monkeypatch, tmp_path):
    rng = random.Random(3)
    for _ in range(300):
        on = rng.random() < 0.5
        word = rng.choice(["1", "true", "yes", "on"] if on else ["0", "false", "no", "off"])
        switch = as_typed(rng, "".join(rng.choice([c, c.upper()]) for c in word))
        folder = tmp_path / ("a" + "".join(rng.choices("b é中'$%&", k=5)) + "z")
        path = as_typed(rng, str(folder) + rng.choice(["", os.sep]))
        environ = dict.fromkeys(("LZ_SDK_OFFLINE", "LZ_SDK_DISABLE", "LZ_SDK_COMPILER"), switch)
        environ.update(
            LZ_SDK_CACHE=path, LZ_SDK_MIRROR=path, LZ_SDK_VERSION=as_typed(rng, "v1.2.3")
        )
        assert _settings.read(environ)[1:] == (Release(1, 2, 3), folder, folder, on, on, on)
        monkeypatch.setattr(os, "environ", environ)
        assert (hook._disabled(), Path(hook._cache())) == (on, folder)
        monkeypatch.undo()


def test_any_value_is_read_or_refused_with_a_fix():
    rng = random.Random(4)
    pieces = [
        "http",
        "file",
        "://",
        ":",
        "/",
        "\\",
        "@",
        "[",
        "]",
        "~",
        "1",
        ".",
        " ",
        '"',
        "é",
        "%",
    ]
    fixes = []
    for _ in range(3000):
        name = "LZ_SDK_" + rng.choice(["VERSION", "CACHE", "MIRROR", "MIRROR", "OFFLINE"])
        try:
            _settings.read({name: "".join(rng.choices(pieces, k=rng.randrange(7)))})
        except SdkError as error:
            fixes.append(error.fix)
    assert 0 < len(fixes) < 3000
    assert all(fixes)


def test_home_and_file_urls(tmp_path):
    folder = tmp_path / "a b"
    settings = _settings.read({"LZ_SDK_CACHE": "~/lz", "LZ_SDK_MIRROR": folder.as_uri()})
    assert (settings.cache, settings.mirror) == (Path.home() / "lz", folder)


@pytest.mark.parametrize(
    "url",
    ["ftp://u:s3cret@host/x", "https://u:s3cret/x@host", "http://u:s3cret@", "https:/u:s3cret@h"],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(SdkError, match="LZ_SDK_MIRROR") as caught:
        _settings.read({"LZ_SDK_MIRROR": url})
    assert "s3cret" not in str(caught.value)


def test_the_marker_carries_any_value():
    rng = random.Random(5)

    def word():
        return "".join(rng.choices("*?qs=/", k=rng.randrange(6)))

    for _ in range(500):
        meant = {name: rng.choice([None, word()]) for name in _marker.VARIABLES}
        intent = _marker.Intent(meant, rng.choice([None, Release(1, 2, 3)]))
        ours = dict.fromkeys(_marker.VARIABLES, "/" + word())
        assert _marker.read({**ours, _marker.NAME: _marker.write(intent, ours)}) == intent
