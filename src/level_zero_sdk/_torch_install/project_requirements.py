"""Finds and changes a project's requirements, in the form that all four tools share.

XPU builds exist only for Linux and Windows on x86-64. Every change is limited to those systems by
a marker, so that the other systems (such as a teammate's Mac) keep their packages.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .._system import installed_triton
from .toml_edits import Table, ensure_table, get

LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
WINDOWS_X64 = {"sys_platform": "win32", "platform_system": "Windows", "platform_machine": "AMD64"}
MAC = {"sys_platform": "darwin", "platform_system": "Darwin", "platform_machine": "arm64"}
_ARM_LINUX = {**LINUX, "platform_machine": "aarch64"}
XPU_SYSTEMS = (
    "(sys_platform == 'linux' and platform_machine == 'x86_64') "
    "or (sys_platform == 'win32' and platform_machine == 'AMD64')"
)
OTHER_SYSTEMS = (
    "(sys_platform != 'linux' or platform_machine != 'x86_64') "
    "and (sys_platform != 'win32' or platform_machine != 'AMD64')"
)
OTHER_LINUX = "sys_platform == 'linux' and platform_machine != 'x86_64'"


class Needs(NamedTuple):
    """The packages that a project must require."""

    xpu_index: str | Path  # A URL or a folder.
    pages: Mapping[str, str]  # The index's page for each package that comes from there.
    builds: Sequence[Requirement]  # torch's family, each with its local version.
    triton: Requirement
    stub: Requirement | None  # Intel's stub `triton`, if the index has a matching version.
    others: Sequence[Requirement]  # These come from the project's usual index.

    @property
    def from_index(self) -> list[Requirement]:
        """The packages that come from the XPU index. Triton has no version, as torch pins it."""
        wanted = [*self.builds, Requirement(self.triton.name)]
        if self.stub:
            wanted.append(self.stub)
        return wanted


class RequirementList(NamedTuple):
    """An array of requirements in a project's file. The main array has no extra and no group."""

    lines: list[Any]  # A group may also hold tables, which include other groups.
    extra: str = ""
    group: str = ""


def find_lists(project: Table) -> Iterator[RequirementList]:
    """Yield each array in which the project declares requirements."""
    yield RequirementList(get(project, "project.dependencies", []))
    for extra, lines in get(project, "project.optional-dependencies", {}).items():
        yield RequirementList(lines, extra=extra)
    for table in ("dependency-groups", "tool.pdm.dev-dependencies"):
        for group, lines in get(project, table, {}).items():
            yield RequirementList(lines, group=group)
    yield RequirementList(get(project, "tool.uv.dev-dependencies", []), group="dev")


def find_lists_with(project: Table, name: str) -> list[RequirementList]:
    """Return the project's arrays of requirements that include this package."""
    return [each for each in find_lists(project) if parse_lines(each.lines, name)]


def find_requirements(project: Table, name: str) -> list[Requirement]:
    """Return the project's requirements on this package, from all of its arrays."""
    return [found for each in find_lists(project) for found in parse_lines(each.lines, name)]


def parse_lines(lines: Sequence[object], name: str) -> list[Requirement]:
    """Return the requirements on this package, and ignore lines that are not requirements."""
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            found.append(Requirement(str(line)))
    return [each for each in found if canonicalize_name(each.name) == name]


def find_entry_tables(project: Table) -> Iterator[tuple[str, Table]]:
    """Yield the tables in which Poetry and pixi have a key for each package.

    Each comes with the name of its Poetry group or pixi feature, which may be empty.
    """
    yield "", get(project, "tool.poetry.dependencies", {})
    yield "dev", get(project, "tool.poetry.dev-dependencies", {})
    for name, group in get(project, "tool.poetry.group", {}).items():
        yield name, get(group, "dependencies", {})
    pixi = get(project, "tool.pixi", project)
    for name, feature in {"": pixi, **get(pixi, "feature", {})}.items():
        for target in [feature, *get(feature, "target", {}).values()]:
            yield name, get(target, "pypi-dependencies", {})


def find_pixi_features_with(project: Table, name: str) -> set[str]:
    """Return the features that require this package. The default feature has an empty name."""
    features = {each.extra or each.group for each in find_lists_with(project, name)}
    for feature, table in find_entry_tables(project):
        if any(canonicalize_name(key) == name for key in table):
            features.add(feature)
    return features


def list_choices(entry: Any) -> list[Table]:
    """Return a dependency entry (a version, a table or a list of tables) as a list of tables."""
    if isinstance(entry, str):
        return [{"version": entry}]
    return entry if isinstance(entry, list) else [entry]


def get_pinned_version(requirement: Requirement) -> str:
    """Return the exact version in a requirement's `==`, or an empty string if it has none."""
    pins = [pin.version for pin in requirement.specifier if pin.operator == "=="]
    return next((pin for pin in pins if "*" not in pin), "")


def resolve_conflicts(project: Table, needs: Needs) -> None:
    """Remove a project's requirements that conflict with the XPU builds.

    A requirement that systems without XPU builds still need is limited to those systems instead.
    """
    arrays = [each.lines for each in find_lists(project)]
    for name in ("constraint-dependencies", "override-dependencies"):
        arrays.append(get(project, f"tool.uv.{name}", []))
    for lines in arrays:
        resolved = [_resolve_line(line, needs) for line in lines]
        lines[:] = [line for line in resolved if line is not None]

    for _, table in find_entry_tables(project):
        for key, entry in list(table.items()):
            if any(_is_outdated_triton(key, choice, needs) for choice in list_choices(entry)):
                del table[key]


def _resolve_line(line: Any, needs: Needs) -> Any:
    """Return a requirement line that does not conflict with the XPU builds, or None to remove it.

    The result is the same line, or that line limited to the systems without XPU builds.
    """
    try:
        requirement = Requirement(str(line))
    except InvalidRequirement:
        return line
    name = canonicalize_name(requirement.name)
    wanted = next((each for each in needs.from_index if each.name == name), None)
    version = get_pinned_version(wanted) if wanted else ""
    pinned = get_pinned_version(requirement)
    if name in installed_triton.INTEL_NAMES:
        entry = {"version": "".join(map(str, requirement.specifier)), "url": requirement.url}
        return None if _is_outdated_triton(name, entry, needs) else line
    if is_limited_to_others(requirement.marker) or (version and pinned == version):
        return line
    if pinned.endswith("+empty"):  # From an earlier run.
        return None if wanted else line
    if pinned.endswith("+xpu") and (version or name == "triton"):
        return None
    allows_ours = not version or requirement.specifier.contains(version, prereleases=True)
    if wanted and allows_ours and not requirement.url:
        return line
    if wanted or name in installed_triton.NON_INTEL_NAMES:
        return limit_requirement(requirement)
    return line


def _is_outdated_triton(key: str, entry: Table, needs: Needs) -> bool:
    """Return whether an entry asks for an Intel Triton that may differ from the one torch needs."""
    name = canonicalize_name(key)
    if name not in installed_triton.INTEL_NAMES:
        return False
    if name != needs.triton.name or entry.get("url"):
        return True
    version = entry.get("version", "").removeprefix("==")
    return version not in ("", "*", get_pinned_version(needs.triton))


def choose_list(project: Table) -> RequirementList:
    """Choose the array for new requirements: the one that has torch, or else the main one."""
    with_torch = find_lists_with(project, "torch")
    if with_torch:
        return with_torch[0]
    if "project" not in project or "dependencies" in get(project, "project.dynamic", []):
        lines = ensure_table(project, "dependency-groups").setdefault("dev", [])
        return RequirementList(lines, group="dev")
    return RequirementList(project["project"].setdefault("dependencies", []))


def add_requirement(lines: list[Any], wanted: Requirement, marker: str = XPU_SYSTEMS) -> None:
    """Add a requirement with this marker, unless the array already has it for those systems."""
    systems = [each for each in (LINUX, WINDOWS_X64, MAC, _ARM_LINUX) if holds_on(each, marker)]
    for present in parse_lines(lines, wanted.name):
        is_same = not wanted.specifier or present.specifier == wanted.specifier
        if is_same and all(holds_on(system, present.marker) for system in systems):
            return
    lines.append(f"{wanted} ; {marker}")


def limit_requirement(requirement: Requirement) -> str:
    """Return the requirement as a line that does not apply to the systems with XPU builds."""
    bare = Requirement(str(requirement))
    bare.marker = None
    return f"{bare} ; {limit_to_others(requirement.marker)}"


def limit_to_others(marker: Marker | str | None) -> str:
    """Return a marker that holds where this one does, except on the systems with XPU builds."""
    if not marker:
        return OTHER_SYSTEMS
    if is_limited_to_others(marker):
        return str(marker)
    text = str(marker).replace('"', "'")
    return f"({text}) and {OTHER_SYSTEMS}"


def is_limited_to_others(marker: Marker | str | None) -> bool:
    """Return whether a marker is false on both systems with XPU builds (x86-64 Linux, Windows)."""
    return not holds_on(LINUX, marker) and not holds_on(WINDOWS_X64, marker)


def holds_on(system: dict[str, str], marker: Marker | str | None) -> bool:
    """Return whether a marker is true on a system, given as marker values. No marker is true."""
    if not marker:
        return True
    return Marker(str(marker)).evaluate({**system, "extra": ""})
