"""Remedies through the system's own package manager."""

from collections.abc import Sequence

from ... import _settings
from ..._machine import advice, which
from ..._store.apt import Apt
from .facts import Command, Facts, Remedy

_UPDATE_FAILED = {100: "apt could not update every list; it goes on with those that it has"}
_RESTART = "restart Windows to finish the installation"
_PRESENT = "winget finds it installed already; repair or modify it in Windows' list of apps"
# winget never passes an installer's own code on. A pending restart may also end in 0.
_WINGET_SUCCESSES = {
    0: "if it does not work yet, restart Windows",
    0x8A150109: _RESTART,
    0x8A15010B: "Windows is restarting to finish the installation",
}
_WINGET_FAILURES = {
    0x8A150006: "its installer failed, or administrator rights were declined: it needs them",
    0x8A150014: "winget knows no such package; run `winget source update`",
    0x8A15002B: _PRESENT,
    0x8A150061: _PRESENT,
    0x8A15010A: "restart Windows, then try again",
    0x8A15010C: "the installation was cancelled; let it finish next time",
    0x8A15010D: _PRESENT,
    0x8A15010F: "your organisation's policy forbids it; ask an administrator",
}


def with_winget(facts: Facts, problem: str, summary: str, *package: str) -> Remedy:
    by_hand = advice.winget_advice(*package)
    if not which(facts.environ, "winget"):
        refusal = f"get winget, which is App Installer in the Microsoft Store, then {by_hand}"
        return Remedy(problem, summary, refusal=refusal)
    command = Command(advice.winget_command(*package), _WINGET_SUCCESSES, _WINGET_FAILURES)
    return Remedy(problem, summary, [command], by_hand=by_hand)


def with_apt(facts: Facts, problem: str, summary: str, packages: Sequence[str]) -> Remedy:
    environ = facts.environ
    prefix = advice.as_root(environ)
    if prefix is None or not which(environ, "apt-get"):
        return Remedy(problem, summary, refusal=advice.install_advice(packages, environ))
    names = advice.offered(packages, environ)
    if names is None:  # apt's lists are missing or stale. Only `fix` may fetch new ones.
        if _settings.offline(environ):
            return Remedy(problem, summary, refusal=advice.install_advice(packages, environ))
        if not facts.may_use_network:
            return Remedy(problem, summary)
        fresh_lists = Apt(facts.scratch / "apt", environ, 120).fetch_new_lists()
        names = advice.offered(packages, environ, fresh_lists)
    if names is None:
        refusal = f"apt offers no {' and '.join(packages)} under any name that level-zero-sdk "
        refusal += "knows: check its sources, or add Intel's repository for GPU drivers"
        return Remedy(problem, summary, refusal=refusal)
    update, install = advice.apt_commands(names)
    commands = [Command([*prefix, *update], _UPDATE_FAILED), Command([*prefix, *install])]
    by_hand = advice.as_advice([update, install], environ)
    return Remedy(problem, summary, commands, by_hand=by_hand)
