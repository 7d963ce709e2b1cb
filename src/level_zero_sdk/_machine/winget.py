"""winget's command lines, and what its exit codes mean."""

import subprocess

REDISTRIBUTABLE = "Microsoft.VCRedist.2015+.x64"
_RESTART = "restart Windows to finish the installation"
_PRESENT = "winget finds it installed already; repair or modify it in Windows' list of apps"
_DECLINED = "the installation was cancelled, or its request for administrator rights declined"
# winget may pass an installer's own code on: those are the small numbers.
SUCCESSES = {0x8A150109: _RESTART, 3010: _RESTART}
FAILURES = {
    0x8A150006: "its installer failed",
    0x8A150014: "winget knows no such package; run `winget source update`",
    0x8A15002B: _PRESENT,
    0x8A150061: _PRESENT,
    0x8A15010A: "restart Windows, then try again",
    0x8A15010C: _DECLINED,
    0x8A15010D: _PRESENT,
    0x8A15010F: "your organisation's policy forbids it",
    1602: _DECLINED,
}


def command(package: str, *options: str) -> list[str]:
    """Without `--source`, it would ask the Microsoft Store too, and for consent to its terms."""
    return ["winget", "install", "--id", package, "-e", "--source", "winget", *options]


def advice(package: str, *options: str) -> str:
    return f"run `{subprocess.list2cmdline(command(package, *options))}`"
