import random

import pytest

from level_zero_sdk import SdkError
from level_zero_sdk._download.checksums import parse, replace_line

A, B = "a" * 64, "b" * 64


def test_every_way_of_writing_it_reads_the_same():
    rng = random.Random(8)
    for _ in range(500):
        expected = {f"v1.{n}.0/sdk {n}.zip": rng.randbytes(32).hex() for n in range(3)}
        lines = []
        for path, digest in expected.items():
            digest = rng.choice([digest, digest.upper()])
            path = rng.choice([path, f"./{path}", ".\\" + path.replace("/", "\\")])
            forms = [f"{digest}{gap}{path}" for gap in ("  ", " ", " *", "\t")]
            lines += [rng.choice([*forms, f"SHA256 ({path}) = {digest}"]) + rng.choice(["", " "])]
            lines += rng.choice([[], [""], ["  "], ["# the a.zip files"], ["Checksums"]])
        text = rng.choice(["\n", "\r\n", "\r"]).join(lines) + rng.choice(["", "\n"])
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
        assert parse(text.encode(encoding), "x") == expected


@pytest.mark.parametrize(
    "content",
    [
        f"{A}  a.zip\n".encode() + f"{B}  b.zip\r\n".encode("utf-16-le"),
        f"{A}  a.zip\r\n".encode("utf-16") + f"{B}  b.zip\n".encode(),
        f"{A}  a.zip\r\n".encode("utf-16") + f"{B}  b.zip\r\n".encode("utf-16"),
    ],
    ids=["wide after narrow", "narrow after wide", "two marks"],
)
def test_a_line_appended_in_another_encoding_is_read(content):
    assert parse(content, "x") == {"a.zip": A, "b.zip": B}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{A}  a.zip\n{B[1:]}  b.zip\n", "Line 2 of x is malformed"),
        (f"{A}  a.zip{B}  b.zip\n", "Line 1 of x is malformed"),
        (f"{A}  a.zip\n{B}  a.zip\n", "two checksums for 'a.zip'"),
        (f"{A}  a.zip,317053\n", "Line 1 of x is malformed"),
        ("Please sign in", "has no checksums"),
    ],
)
def test_a_malformed_index_is_refused_with_the_reason(text, words):
    with pytest.raises(SdkError, match=words):
        parse(text.encode(), "x")


@pytest.mark.parametrize(
    "line", [f"{A}  a.zip  # the new one", f'"{A}"  "a.zip"', f"{A}\xa0 a.zip"]
)
def test_a_decorated_line_still_lists_its_zip(line):
    assert parse(line.encode(), "x") == {"a.zip": A}


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "cp932", "utf-8"])
def test_a_persons_comment_keeps_its_bytes(encoding):
    comment = "# café 镜像 ミラー".encode(encoding, "ignore")
    content = replace_line(comment + f"\r\n{A}  a.zip\r\n".encode(), "a.zip", B)
    assert content == comment + f"\n{B}  a.zip\n".encode()
