"""What a project of uv, Poetry, PDM or pixi needs in its file, and the commands that apply that.

All of it holds only on the systems that have XPU builds, so a teammate's Mac keeps what it has.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ..._errors import shown
from ..._machine import WINDOWS
from .project_requirements import Needs as Needs
from .toml_edits import Item, Setting, Table, TomlFile

LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
WINDOWS_X64 = {"sys_platform": "win32", "platform_system": "Windows", "platform_machine": "AMD64"}
MAC = {"sys_platform": "darwin", "platform_system": "Darwin", "platform_machine": "arm64"}
_ARM_LINUX = {**LINUX, "platform_machine": "aarch64"}
_XPU_SYSTEMS = (
    "(sys_platform == 'linux' and platform_machine == 'x86_64') "
    "or (sys_platform == 'win32' and platform_machine == 'AMD64')"
)
_OTHER_SYSTEMS = (
    "(sys_platform != 'linux' or platform_machine != 'x86_64') "
    "and (sys_platform != 'win32' or platform_machine != 'AMD64')"
)
_OTHER_LINUX = "sys_platform == 'linux' and platform_machine != 'x86_64'"
_INDEX_NAME = "pytorch-xpu"
_PIXI_PLATFORMS = ("linux-64", "win-64")

Words = list[str]


class Rival(NamedTuple):
    """Another vendor's Triton, which would overwrite Intel's."""

    name: str
    is_required: bool  # An installed package asks for it on a system with XPU builds.
    is_required_on_a_mac: bool


class Situation(NamedTuple):
    """All that decides the lines."""

    file: TomlFile
    lock: TomlFile  # Only PDM's is read.
    needs: Needs
    rivals: Sequence[Rival]
    removal: Sequence[Words]  # The commands that uninstall the Tritons that are there now.


class Edits(NamedTuple):
    settings: Sequence[Setting]
    items: Sequence[Item]
    commands: Sequence[Words]


class Declared(NamedTuple):
    """A requirement in the project's file. With neither name, it is among the main ones."""

    requirement: Requirement
    extra: str = ""
    group: str = ""


def declared(file: TomlFile, name: str) -> list[Declared]:
    """Find where the file's standard tables require this package."""
    found = [Declared(each) for each in _named(file.get("project.dependencies", []), name)]
    for extra, lines in file.get("project.optional-dependencies", {}).items():
        found += [Declared(each, extra=extra) for each in _named(lines, name)]
    for group, lines in file.get("dependency-groups", {}).items():
        found += [Declared(each, group=group) for each in _named(lines, name)]
    return found


def _named(lines: Sequence[object], name: str) -> Iterator[Requirement]:
    """Yield the requirements on this package, and pass over lines that are none."""
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(str(line))
            if canonicalize_name(requirement.name) == name:
                yield requirement


def for_uv(situation: Situation) -> Edits:
    """Give each package a source with a marker, and override the rivals."""
    file, needs = situation.file, situation.needs
    index_name, items = _index_in(file, "tool.uv.index", needs, {"explicit": True})
    settings = _uv_overrides(situation)
    for wanted in needs.from_index:
        sources = _uv_sources(file.get(f"tool.uv.sources.{wanted.name}", []), index_name)
        settings.append(Setting("tool.uv.sources", wanted.name, sources))

    commands = []
    for pin in _pins_in_the_way(file, needs):
        # The other systems keep their build through their source, and through the lock file.
        commands.append(["uv", "add", "--frozen", *_uv_place(pin), _any_build(pin.requirement)])
    place = _place_of_torch(file)
    added = list(map(str, [*needs.from_index, *needs.others]))
    marker = _for_a_shell(_XPU_SYSTEMS)
    commands.append(["uv", "add", "--no-sync", *_uv_place(place), "--marker", marker, *added])
    commands += situation.removal
    commands.append(["uv", "sync", "--inexact", *_place_flags(place, "--extra", "--group")])
    return Edits(settings, items, commands)


def _uv_sources(existing: Table | list[Table], index_name: str) -> list[Table]:
    """Put the XPU index first, and narrow the package's present sources to the other systems."""
    ours = {"index": index_name, "marker": _XPU_SYSTEMS}
    present = existing if isinstance(existing, list) else [existing]
    if ours in present:
        return present
    narrowed = [{**source, "marker": _narrowed(source.get("marker"))} for source in present]
    return [ours, *narrowed]


def _uv_overrides(situation: Situation) -> list[Setting]:
    present = situation.file.get("tool.uv.override-dependencies", [])
    overrides = list(present)
    for rival in situation.rivals:
        if not any(_named(present, rival.name)):
            overrides.append(f"{rival.name}; {_where_it_stays(rival)}")
    if overrides == present:
        return []
    return [Setting("tool.uv", "override-dependencies", overrides)]


def _uv_place(place: Declared) -> Words:
    return _place_flags(place, "--optional", "--group")


def for_poetry(situation: Situation) -> Edits:
    """Put the XPU builds in a group of their own, which Poetry installs unless told not to."""
    file, needs = situation.file, situation.needs
    source, items = _index_in(file, "tool.poetry.source", needs, {"priority": "explicit"})
    here = {"markers": _XPU_SYSTEMS}
    group: dict[str, Table | list[Table]] = {}
    for wanted in needs.from_index:
        group[wanted.name] = {"version": str(wanted.specifier) or "*", "source": source, **here}
    for wanted in needs.others:
        group[wanted.name] = {"version": "*", **here}
    commands = []
    for wheel in _empty_wheels(situation):
        group[wheel.pin.name] = [{"path": wheel.file, **here}, *_poetrys_usual_triton(wheel.pin)]
        commands.append(wheel.command)
    settings = [Setting("tool.poetry.group.xpu.dependencies", *entry) for entry in group.items()]

    own_entries = [_poetrys_entry_narrowed(file, build.name) for build in needs.builds]
    settings += filter(None, own_entries)
    pins = list(_pins_in_the_way(file, needs))
    if pins and any(own_entries):  # `poetry add` would not look in such an entry's source.
        settings.append(_main_requirements_narrowed(file, pins))
    else:
        for pin in pins:
            place = _place_flags(pin, "--optional", "--group")
            commands.append(["poetry", "add", "--lock", *place, _elsewhere(pin.requirement)])
    commands.append(["poetry", "lock"])
    commands += situation.removal
    commands.append(["poetry", "install", "--no-root"])
    return Edits(settings, items, commands)


def _poetrys_usual_triton(empty: Requirement) -> list[Table]:
    """Rule the empty `triton` out on other Linux systems, where Poetry would take its file too."""
    if empty.name != "triton":
        return []
    [pin] = empty.specifier
    return [{"version": f"!={pin.version}", "markers": _OTHER_LINUX}]


def _poetrys_entry_narrowed(file: TomlFile, name: str) -> Setting | None:
    """Narrow an entry of Poetry's own table that names another build or another source."""
    table = "tool.poetry.dependencies"
    entry = file.get(f"{table}.{name}", [])
    if isinstance(entry, str):
        entry = {"version": entry}
    choices = entry if isinstance(entry, list) else [entry]
    narrowed = []
    for choice in choices:
        names_a_build = "+" in choice.get("version", "") or "source" in choice or "url" in choice
        if names_a_build:
            narrowed.append({**choice, "markers": _narrowed(choice.get("markers"))})
        else:
            narrowed.append(choice)
    if narrowed == choices:
        return None
    return Setting(table, name, narrowed)


def _main_requirements_narrowed(file: TomlFile, pins: Sequence[Declared]) -> Setting:
    lines = []
    for line in file.get("project.dependencies", []):
        requirement = Requirement(line)
        if Declared(requirement) in pins:
            lines.append(_elsewhere(requirement).replace('"', "'"))
        else:
            lines.append(line)
    return Setting("project", "dependencies", lines)


def for_pdm(situation: Situation) -> Edits:
    """Lock for each system apart, since one target of PDM's holds only one build of torch."""
    file, needs = situation.file, situation.needs
    empty_wheels = list(_empty_wheels(situation))
    commands = [wheel.command for wheel in empty_wheels]
    wanted = [*needs.from_index, *(wheel.pin for wheel in empty_wheels)]
    added = [_for_a_shell(f"{each}; {_XPU_SYSTEMS}") for each in [*wanted, *needs.others]]
    for each in wanted:
        added += _pdms_other_systems(file, each)
    place = _place_flags(_place_of_torch(file), "--group", "--group")

    targets = _new_pdm_targets(situation)
    if targets:
        commands.append(["pdm", "lock", "--update-reuse", "--platform", targets[0]])
    commands.append(["pdm", "add", "--no-sync", *place, *added])
    commands += situation.removal
    commands.append(["pdm", "sync", "--no-self", *place])
    # These come last, since a project need not be fit for every system.
    for target in targets[1:]:
        commands.append(["pdm", "lock", "--update-reuse", "--append", "--platform", target])
    return Edits([], _pdm_sources(file, needs, bool(empty_wheels)), commands)


def _pdm_sources(file: TomlFile, needs: Needs, has_empty_wheels: bool) -> list[Item]:
    """Add each package's page beside the usual index. A bound index would serve every system."""
    pages = {f"xpu-{each.name}": _url(needs.pages[each.name]) for each in needs.from_index}
    if has_empty_wheels:
        pages["empty-wheels"] = "file:///${PROJECT_ROOT}/"
    present = [source.get("name") for source in file.get("tool.pdm.source", [])]
    items = []
    for name, url in pages.items():
        if name not in present:
            items.append(Item("tool.pdm.source", {"name": name, "url": url, "type": "find_links"}))
    return items


def _pdms_other_systems(file: TomlFile, wanted: Requirement) -> Words:
    """Write what the other systems require of a package that is pinned to an XPU build.

    `pdm add` replaces the project's own requirement. And PDM takes a locked version for every
    target that allows it, whether or not it has a wheel for that target, so ours is ruled out.
    """
    versions = [pin.version for pin in wanted.specifier]
    if not versions:  # Intel's Triton, which nothing requires elsewhere.
        return []
    if wanted.name == "triton":
        return [_for_a_shell(f"triton!={versions[0]}; {_OTHER_LINUX}")]
    if wanted.name.startswith("triton-"):
        return []
    release = versions[0].partition("+")[0]
    same_release = Requirement(f"{wanted.name}=={release},!={versions[0]}")
    pins = [each.requirement for each in _users_own(file, wanted.name)]
    own_builds = [pin for pin in pins if _names_a_build(pin)]
    return list(map(_elsewhere, own_builds or [same_release]))


def _new_pdm_targets(situation: Situation) -> list[str]:
    """List the systems to lock for, or none where the project has chosen its own.

    PDM keeps a package that two targets share only out of the targets that come later. So the
    two with XPU builds come first, and there is room for one more.
    """
    if any("platform" in target for target in situation.lock.get("metadata.targets", [])):
        return []
    with_xpu_builds = ["manylinux_2_28_x86_64", "windows_amd64"]
    if any(_pins_in_the_way(situation.file, situation.needs)):  # No such build is for a Mac.
        return [*with_xpu_builds, "manylinux_2_28_aarch64"]
    return [*with_xpu_builds, "macos_14_0_arm64"]


def for_pixi(situation: Situation) -> Edits:
    """Add the wheels to the targets that have XPU builds, and override the rivals."""
    file, needs = situation.file, situation.needs
    prefix = "tool.pixi." if file.get("tool.pixi") else ""
    # Before pixi 0.43 the workspace's table was named `project`.
    platforms = file.get(f"{prefix}workspace.platforms") or file.get(f"{prefix}project.platforms")
    settings = []
    for platform in _PIXI_PLATFORMS:
        if platforms and platform not in platforms:
            continue
        table = f"{prefix}target.{platform}.pypi-dependencies"
        for wanted in needs.from_index:
            value = {"version": str(wanted.specifier) or "*", "index": _url(needs.source)}
            settings.append(Setting(table, wanted.name, value))
        settings += [Setting(table, wanted.name, "*") for wanted in needs.others]
    for rival in situation.rivals:
        override = {"version": "*", "env-markers": _where_it_stays(rival)}
        settings.append(Setting(f"{prefix}pypi-options.dependency-overrides", rival.name, override))
    return Edits(settings, [], [["pixi", "reinstall"]])


def _index_in(file: TomlFile, array: str, needs: Needs, options: Table) -> tuple[str, list[Item]]:
    """Return the name of the XPU index in this array, and the item that adds it if it is absent."""
    url = _url(needs.source)
    taken = set()
    for index in file.get(array, []):
        if "name" in index and index.get("url", "").rstrip("/") == url.rstrip("/"):
            return index["name"], []
        taken.add(index.get("name"))
    name = _INDEX_NAME
    while name in taken:
        name += "-2"
    return name, [Item(array, {"name": name, "url": url, **options})]


def _url(place: str | Path) -> str:
    """Write a URL without its secrets, or a folder as a URL."""
    if "://" in str(place):
        return shown(str(place))
    return Path(place).as_uri()


def _place_of_torch(file: TomlFile) -> Declared:
    """Choose where the new requirements go: beside the project's own requirement on torch."""
    places = declared(file, "torch")
    if places:
        return places[0]
    if file.get("project") is None:  # The root of a workspace has only groups.
        return Declared(Requirement("torch"), group="dev")
    return Declared(Requirement("torch"))


def _place_flags(place: Declared, extra_flag: str, group_flag: str) -> Words:
    if place.extra:
        return [extra_flag, place.extra]
    if place.group:
        return [group_flag, place.group]
    return []


def _pins_in_the_way(file: TomlFile, needs: Needs) -> Iterator[Declared]:
    """Yield the project's requirements that name another build, such as `==2.9.1+cu128`."""
    for build in needs.builds:
        for place in _users_own(file, build.name):
            if _names_a_build(place.requirement) and not _is_narrowed(place.requirement.marker):
                yield place


def _names_a_build(requirement: Requirement) -> bool:
    return any(pin.operator == "==" and "+" in pin.version for pin in requirement.specifier)


def _users_own(file: TomlFile, name: str) -> list[Declared]:
    """Find the requirements on a package, but for one that these lines added on an earlier run."""
    return [each for each in declared(file, name) if not _is_for_xpu(each.requirement.marker)]


def _is_for_xpu(marker: Marker | None) -> bool:
    """Tell whether a marker picks the systems with XPU builds. Each tool rewrites its text."""
    holds_on_both = holds_on(LINUX, marker) and holds_on(WINDOWS_X64, marker)
    return holds_on_both and not holds_on(MAC, marker) and not holds_on(_ARM_LINUX, marker)


def _any_build(requirement: Requirement) -> str:
    """Write a requirement for a command, without the `+cu128` that ties it to one build."""
    relaxed = Requirement(str(requirement))
    pins = [str(pin).partition("+")[0] for pin in requirement.specifier]
    relaxed.specifier = SpecifierSet(",".join(pins))
    return _for_a_shell(str(relaxed).replace('"', "'"))


def _elsewhere(requirement: Requirement) -> str:
    """Write a requirement for a command, narrowed to the systems that have no XPU builds."""
    bare = Requirement(str(requirement))
    bare.marker = None
    return _for_a_shell(f"{bare} ; {_narrowed(requirement.marker)}")


def _narrowed(marker: Marker | str | None) -> str:
    """Write a marker that holds where this one does, but not on a system with XPU builds."""
    if not marker:
        return _OTHER_SYSTEMS
    text = str(marker).replace('"', "'")
    if _is_narrowed(marker):
        return text
    return f"({text}) and {_OTHER_SYSTEMS}"


def _is_narrowed(marker: Marker | str | None) -> bool:
    """Tell whether a marker is false on both systems with XPU builds."""
    return not holds_on(LINUX, marker) and not holds_on(WINDOWS_X64, marker)


def holds_on(system: dict[str, str], marker: Marker | str | None) -> bool:
    """Evaluate a marker for one of the systems above. No marker holds everywhere."""
    if not marker:
        return True
    return Marker(str(marker)).evaluate({**system, "extra": ""})


def _for_a_shell(marked: str) -> str:
    """Give a marker the kind of quotes that this system's shell does not put around it."""
    if WINDOWS:
        return marked
    return marked.replace("'", '"')


def _where_it_stays(rival: Rival) -> str:
    """Write the marker of an override.

    An override replaces the markers of what it overrides. So it names a Mac, for which NVIDIA
    has no Triton, only where a package asks for one there already.
    """
    if rival.is_required_on_a_mac:
        return _OTHER_SYSTEMS
    if rival.name == "triton":
        return _OTHER_LINUX
    return "sys_platform == 'never'"


class _EmptyWheel(NamedTuple):
    pin: Requirement
    file: str
    command: Words  # It writes the file.


def _empty_wheels(situation: Situation) -> Iterator[_EmptyWheel]:
    """Yield a wheel with no files for each rival that is required.

    Poetry has no overrides, and PDM's hold on every system. An empty wheel under the rival's
    name meets the requirement and overwrites nothing, as Intel's own does where there is one.
    """
    triton = situation.needs.triton
    releases = [pin.version.removesuffix(".*").partition("+")[0] for pin in triton.specifier]
    version = f"{max(releases, default='3')}+empty"
    for rival in situation.rivals:
        if not rival.is_required:
            continue
        stem = f"{rival.name.replace('-', '_')}-{version}"
        metadata = f"Metadata-Version: 2.1\nName: {rival.name}\nVersion: {version}\n"
        files = {
            "METADATA": f"{metadata}Requires-Dist: {triton.name}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        file = f"{stem}-py3-none-any.whl"
        statements = ["import zipfile", f"wheel = zipfile.ZipFile({file!r}, 'w')"]
        for name, content in files.items():
            statements.append(f"wheel.writestr('{stem}.dist-info/{name}', {content!r})")
        statements.append("wheel.close()")
        code = _for_a_shell("; ".join(statements))
        pin = Requirement(f"{rival.name}=={version}")
        yield _EmptyWheel(pin, file, [sys.executable, "-c", code])
