import random

import pytest

from level_zero_sdk._errors import redact


@pytest.mark.parametrize(
    "url",
    [
        "https://files.example/team@2025/sdk.zip",
        "https://files.example:8443/@scope/sdk.zip",
        "http://[::1]:80/a@b",
        "file:///home/me@corp/sdk.zip",
    ],
)
def test_an_at_sign_in_a_path_is_no_secret(url):
    assert redact(f"GET {url} for me@corp") == f"GET {url} for me@corp"


def test_secrets_are_removed_from_a_url_and_the_rest_stays():
    rng = random.Random(10)
    for _ in range(1000):
        password = "s" + "".join(rng.choices(rng.choice(["x1:@%", "x1:/%"]), k=5))
        place = rng.choice(["host", "host:8080"]) + "/" + "".join(rng.choices("ab@/", k=5))
        login = rng.choice(["", "token@", f"me:{password}@"])
        query = rng.choice(["", "?key=a@b"])
        assert redact(f"at https://{login}{place}{query} now") == f"at https://{place} now"


@pytest.mark.parametrize("end", ["`", "`, then", "'`", "').", '"'])
def test_punctuation_after_a_url_is_kept(end):
    assert redact(f"https://host/x?key=a'b{end}") == f"https://host/x{end}"
