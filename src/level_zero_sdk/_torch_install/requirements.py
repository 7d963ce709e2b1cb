"""Reads what packages require of each other, and which Triton a torch release needs."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import Distribution

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from .._system import distributions, installed_torch, installed_triton
from . import environment

# The Triton of each torch release. It is used if torch's own metadata is unavailable or names none.
_TRITONS = {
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


def parse(lines: Iterable[str], extras: Iterable[str] = ()) -> Iterator[Requirement]:
    """Yield the valid requirements that apply to this system, with normalized names, no markers."""
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            marker = requirement.marker
            if marker is None or any(marker.evaluate({"extra": each}) for each in ["", *extras]):
                requirement.name = canonicalize_name(requirement.name)
                requirement.marker = None
                yield requirement


def read(distribution: Distribution, extras: Iterable[str] = ()) -> list[Requirement]:
    """Return what a distribution, with these extras, requires on this system."""
    return list(parse(distribution.requires or (), extras))


def is_met(requirement: Requirement, version: str) -> bool:
    """Return whether a version meets a requirement. An invalid version meets no version limit."""
    if not requirement.specifier:
        return True
    try:
        return requirement.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def is_installed(requirement: Requirement) -> bool:
    """Return whether this Python has a package that meets the requirement."""
    distribution = distributions.find(requirement.name, egg_info=True)
    return distribution is not None and is_met(requirement, distribution.version)


def parse_minor(version: str) -> tuple[int, int] | None:
    """Return the first two numbers of a version such as `2.9.1` or `3.5.*`, or None if invalid."""
    try:
        parsed_version = Version(version.removesuffix(".*"))
    except InvalidVersion:
        return None
    return parsed_version.major, parsed_version.minor


def choose_triton(torch_version: str, torch_requirements: Iterable[Requirement]) -> Requirement:
    """Return the requirement on Intel's Triton for a torch. It has no version if none is known."""
    for requirement in torch_requirements:
        if requirement.name in installed_triton.INTEL_NAMES:
            return requirement
    release = parse_minor(torch_version)
    if release not in _TRITONS:
        return Requirement("triton-xpu")
    triton = Requirement(_TRITONS[release])
    is_nightly = "dev" in torch_version
    return Requirement(triton.name) if is_nightly else triton


def find_dependents(names: Collection[str]) -> Iterator[tuple[str, Requirement]]:
    """Yield the name of each installed package that requires one of these, with the requirement.

    torch's family and Intel's stub `triton` are left out, because `fix` replaces them.
    """
    for distribution in distributions.find_all():
        if distribution.name not in (*installed_torch.FAMILY, "triton"):
            for requirement in read(distribution):
                if requirement.name in names:
                    yield distribution.name, requirement


def describe_conflicts(versions: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence for each installed package that does not accept these versions, by name."""
    for package, requirement in find_dependents(versions):
        name, version = requirement.name, versions[requirement.name]
        if not is_met(requirement, version):
            pin = f"{name}{requirement.specifier}"
            yield f"The package {package} requires {pin}, which conflicts with {name} {version}."


def list_unused_nvidia_packages() -> list[str]:
    """List the installed NVIDIA packages that no other package requires, directly or indirectly."""
    installed = {
        each.name: each.distribution for each in environment.list_installed() if each.has_metadata
    }
    unused = {name for name in installed if name.startswith(("nvidia-", "cuda-"))}
    if not unused:
        return []
    waiting = deque(need for name in installed.keys() - unused for need in read(installed[name]))
    seen = set()
    while waiting:
        need = waiting.popleft()
        if need.name in installed and str(need) not in seen:
            seen.add(str(need))
            unused.discard(need.name)
            waiting.extend(read(installed[need.name], need.extras))
    return sorted(unused)
