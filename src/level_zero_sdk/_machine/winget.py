"""winget's command lines, and what its exit codes mean."""

import subprocess

REDISTRIBUTABLE = "Microsoft.VCRedist.2015+.x64"
_RESTART = "restart Windows to finish the installation"
_PRESENT = "winget finds it installed already; repair or modify it in Windows' list of apps"
# winget never passes an installer's own code on. A pending restart may also end in 0.
SUCCESSES = {
    0: "if it does not work yet, restart Windows",
    0x8A150109: _RESTART,
    0x8A15010B: "Windows is restarting to finish the installation",
}
FAILURES = {
    0x8A150006: "its installer failed, or administrator rights were declined: it needs them",
    0x8A150014: "winget knows no such package; run `winget source update`",
    0x8A15002B: _PRESENT,
    0x8A150061: _PRESENT,
    0x8A15010A: "restart Windows, then try again",
    0x8A15010C: "the installation was cancelled; let it finish next time",
    0x8A15010D: _PRESENT,
    0x8A15010F: "your organisation's policy forbids it; ask an administrator",
}


def command(package: str, *options: str) -> list[str]:
    """Without `--source`, it would ask the Microsoft Store too, and for consent to its terms."""
    return ["winget", "install", "--id", package, "-e", "--source", "winget", *options]


def advice(package: str, *options: str) -> str:
    return f"run `{subprocess.list2cmdline(command(package, *options))}`"
