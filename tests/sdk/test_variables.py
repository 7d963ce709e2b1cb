import random

from level_zero_sdk._release import Release
from level_zero_sdk._sdk import variables


def test_the_marker_carries_any_value():
    rng = random.Random(5)

    def word():
        return "".join(rng.choices("*?qs=/", k=rng.randrange(6)))

    for _ in range(500):
        meant = {name: rng.choice([None, word()]) for name in variables.NAMES}
        intent = variables.UsersChoice(meant, rng.choice([None, Release(1, 2, 3)]))
        ours = dict.fromkeys(variables.NAMES, "/" + word())
        read = variables.read_users_choice(
            {**ours, variables.MARKER: variables.write_marker(intent, ours)}
        )
        assert read.values == intent.values
        assert read.pin == intent.pin
