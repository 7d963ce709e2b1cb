"""Remedies through the system's own package manager."""

from collections.abc import Sequence

from ... import _settings
from ..._machine import distribution, which, winget
from ..._store.apt import Apt
from ..facts import Facts
from ..remedy import Command, Remedy

_UPDATE_FAILED = {100: "apt could not update every list; it goes on with those that it has"}


def with_winget(facts: Facts, problem: str, summary: str, *package: str) -> Remedy:
    by_hand = winget.advice(*package)
    if not which(facts.environ, "winget"):
        refusal = f"get winget, which is App Installer in the Microsoft Store, then {by_hand}"
        return Remedy(problem, summary, refusal=refusal)
    command = Command(winget.command(*package), winget.SUCCESSES, winget.FAILURES)
    return Remedy(problem, summary, [command], by_hand=by_hand)


def with_apt(facts: Facts, problem: str, summary: str, packages: Sequence[str]) -> Remedy:
    environ = facts.environ
    prefix = distribution.as_root(environ)
    if prefix is None or not which(environ, "apt-get"):
        return Remedy(problem, summary, refusal=distribution.advice(packages, environ))
    names = distribution.offered(packages, environ)
    if names is None:  # apt's lists are missing or stale. Only `fix` may fetch new ones.
        if _settings.offline(environ):
            return Remedy(problem, summary, refusal=distribution.advice(packages, environ))
        if not facts.may_use_network:
            return Remedy(problem, summary)
        fresh_lists = Apt(facts.scratch / "apt", environ, 120).fetch_new_lists()
        names = distribution.offered(packages, environ, fresh_lists)
    if names is None:
        refusal = f"apt offers no {' and '.join(packages)} under any name that level-zero-sdk "
        refusal += "knows: check its sources, or add Intel's repository for GPU drivers"
        return Remedy(problem, summary, refusal=refusal)
    update, install = distribution.apt_commands(names)
    commands = [Command([*prefix, *update], _UPDATE_FAILED), Command([*prefix, *install])]
    by_hand = distribution.as_advice([update, install], environ)
    return Remedy(problem, summary, commands, by_hand=by_hand)
