import os
import random
from pathlib import Path

import pytest

import _level_zero_sdk_hook as hook
from level_zero_sdk import SdkError, _settings
from level_zero_sdk._release import Release


def read(environ):
    names = ("version", "mirror", "offline", "disabled", "compiler")
    return tuple(getattr(_settings, name)(environ) for name in names)


def as_typed(rng, value):
    quote = rng.choice(["", '"', "'"])
    return " " * rng.randrange(3) + quote + value + quote + rng.choice(["", " ", "\r\n"])


def test_empty_means_unset():
    names = ("VERSION", "CACHE", "MIRROR", "OFFLINE", "DISABLE", "COMPILER")
    for value in ("", " ", '""'):
        environ = {f"LZ_SDK_{name}": value for name in names}
        assert read(environ) == (None, None, False, False, True)


def test_values_are_accepted_as_people_type_them(monkeypatch, tmp_path):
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
        assert read(environ) == (Release(1, 2, 3), folder, on, on, on)
        monkeypatch.setattr(os, "environ", environ)
        assert Path(hook.cache_folder()) == folder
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
            read({name: "".join(rng.choices(pieces, k=rng.randrange(7)))})
        except SdkError as error:
            fixes.append(error.fix)
    assert 0 < len(fixes) < 3000
    assert all(fixes)


def test_a_tilde_and_a_file_url_name_folders(tmp_path):
    folder = tmp_path / "a b"
    assert _settings.mirror({"LZ_SDK_MIRROR": "~/lz"}) == Path.home() / "lz"
    assert _settings.mirror({"LZ_SDK_MIRROR": folder.as_uri()}) == folder


@pytest.mark.parametrize(
    "url",
    ["ftp://u:s3cret@host/x", "https://u:s3cret/x@host", "http://u:s3cret@", "https:/u:s3cret@h"],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(SdkError, match="LZ_SDK_MIRROR") as caught:
        read({"LZ_SDK_MIRROR": url})
    assert "s3cret" not in str(caught.value)
