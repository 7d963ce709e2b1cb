import random

from level_zero_sdk._sdk import marker
from level_zero_sdk._values import Release


def test_the_marker_carries_any_value():
    rng = random.Random(5)

    def word():
        return "".join(rng.choices("*?qs=/", k=rng.randrange(6)))

    for _ in range(500):
        meant = {name: rng.choice([None, word()]) for name in marker.VARIABLES}
        intent = marker.UsersChoice(meant, rng.choice([None, Release(1, 2, 3)]))
        ours = dict.fromkeys(marker.VARIABLES, "/" + word())
        read = marker.read({**ours, marker.NAME: marker.write(intent, ours)})
        assert read.values == intent.values
        assert read.pin == intent.pin
