"""Reads what packages require of each other, and tells which Triton goes with a torch."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import Distribution, distributions

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from .._system import host, wheels
from . import environment

# The Triton of each torch release, for where torch's own metadata is not at hand or does not say.
_PAIRS = {
    (2, 6): "pytorch-triton-xpu==3.2.*",
    (2, 7): "pytorch-triton-xpu==3.3.*",
    (2, 8): "pytorch-triton-xpu==3.4.*",
    (2, 9): "pytorch-triton-xpu==3.5.*",
    (2, 10): "triton-xpu==3.6.0",
    (2, 11): "triton-xpu==3.7.0",
    (2, 12): "triton-xpu==3.7.1",
    (2, 13): "triton-xpu==3.7.2",
    (2, 14): "triton-xpu~=3.8.0",
    (2, 15): "triton-xpu~=3.9.0",
}


def parsed(lines: Iterable[str], extras: Iterable[str] = ()) -> Iterator[Requirement]:
    """Yield the requirements that hold on this system, without markers, in one spelling."""
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            marker = requirement.marker
            if marker is None or any(marker.evaluate({"extra": each}) for each in ["", *extras]):
                requirement.name = canonicalize_name(requirement.name)
                requirement.marker = None
                yield requirement


def of(wheel: Distribution, extras: Iterable[str] = ()) -> list[Requirement]:
    """List what a distribution requires on this system."""
    return list(parsed(wheel.requires or (), extras))


def is_met(requirement: Requirement, version: str) -> bool:
    """Say whether this version will do. One that cannot be read meets no bound."""
    if not requirement.specifier:
        return True
    try:
        return requirement.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def provider(name: str) -> Distribution | None:
    """Find the distribution that this Python sees, which may be an .egg-info or in another site."""
    for wheel in distributions(name=name):
        # The empty name is that of an .egg-info which is a single file.
        if any(wheel.read_text(file) for file in ("METADATA", "PKG-INFO", "")):
            return wheel
    return None


def is_installed(requirement: Requirement) -> bool:
    """Say whether what this Python has meets the requirement."""
    wheel = provider(requirement.name)
    return wheel is not None and is_met(requirement, wheel.version)


def minor_release(version: str) -> tuple[int, int] | None:
    """Return the first two numbers of a version, or None if it is none."""
    try:
        parsed_version = Version(version.removesuffix(".*"))
    except InvalidVersion:
        return None
    return parsed_version.major, parsed_version.minor


def triton_for(torch: str, its_requirements: Iterable[Requirement]) -> Requirement:
    """Return the Triton that goes with this torch. It has no bound where nothing tells which."""
    for requirement in its_requirements:
        if requirement.name in wheels.INTEL_TRITONS:
            return requirement
    release = minor_release(torch)
    if release not in _PAIRS:
        return Requirement("triton-xpu")
    pair = Requirement(_PAIRS[release])
    is_nightly = "dev" in torch
    return Requirement(pair.name) if is_nightly else pair


def dependents(names: Collection[str]) -> Iterator[tuple[str, Requirement]]:
    """Yield each installed package that requires one of these, with that requirement.

    torch, its companions and Intel's empty `triton` are left out, since a change replaces them.
    """
    for wheel in distributions():
        if not wheel.read_text("METADATA") or wheel.name in (*host.FAMILY, "triton"):
            continue
        for requirement in of(wheel):
            if requirement.name in names:
                yield wheel.name, requirement


def unmet_by(versions: Mapping[str, str]) -> Iterator[str]:
    """Say which installed packages require other versions than these."""
    for package, requirement in dependents(versions):
        version = versions[requirement.name]
        if not is_met(requirement, version):
            pin = f"{requirement.name}{requirement.specifier}"
            yield f"{package} requires {pin}, which {version} does not meet"


def unused_nvidia_wheels() -> list[str]:
    """Name NVIDIA's wheels that no other package requires, directly or through one of them."""
    installed = {each.name: each.wheel for each in environment.installed() if each.has_metadata}
    unused = {name for name in installed if name.startswith(("nvidia-", "cuda-"))}
    if not unused:
        return []
    waiting = deque(need for name in installed.keys() - unused for need in of(installed[name]))
    seen = set()
    while waiting:
        need = waiting.popleft()
        if need.name in installed and str(need) not in seen:
            seen.add(str(need))
            unused.discard(need.name)
            waiting.extend(of(installed[need.name], need.extras))
    return sorted(unused)
