"""Adds the XPU builds to a uv, Poetry, PDM or pixi project, using that tool's own settings.

Each `configure_*` function changes the project's values in place, and returns the commands that
then sync the environment. All Tritons share one folder, so those commands must remove the
installed ones before they install Intel's.
"""

import io
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .._errors import redact_url
from .._system import WINDOWS, installed_triton, packages
from . import project_requirements
from .project_requirements import (
    LINUX,
    OTHER_LINUX,
    OTHER_SYSTEMS,
    WINDOWS_X64,
    XPU_SYSTEMS,
    Needs,
    holds_on,
)
from .toml_edits import Table, ensure_table, get

_INDEX_NAME = "pytorch-xpu"
_PIXI_PLATFORMS = ("linux-64", "win-64")
_POETRY_GROUP = "xpu"

Commands = list[list[str]]


class OtherTriton(NamedTuple):
    """Another vendor's Triton, which would overwrite Intel's."""

    name: str
    is_required: bool  # An installed package requires it on a system with XPU builds.
    is_required_on_a_mac: bool


class Situation(NamedTuple):
    """The facts that decide a project's edit, apart from the content of its file."""

    file: Path
    needs: Needs
    other_tritons: Sequence[OtherTriton]
    # Poetry has no overrides, and PDM's apply to every system. For those two, a wheel with no
    # files meets each requirement on another Triton.
    empty_wheels: Sequence[Requirement]
    installed_tritons: Sequence[str]
    pdm_lock: Table


def configure_uv(project: Table, situation: Situation) -> Commands:
    """Add the XPU builds to a uv project, and return the commands that sync it.

    Each package gets a source with a marker, and other vendors' Tritons get an override.
    """
    needs = situation.needs
    array = project_requirements.choose_list(project)
    for wanted in [*needs.from_index, *needs.others]:
        project_requirements.add_requirement(array.lines, wanted)

    uv = ensure_table(project, "tool.uv")
    for other in situation.other_tritons:
        overrides = uv.setdefault("override-dependencies", [])
        if not project_requirements.parse_lines(overrides, other.name):
            overrides.append(f"{other.name} ; {_choose_override_marker(other)}")

    index = _add_index(uv.setdefault("index", []), needs, {"explicit": True})
    sources = ensure_table(uv, "sources")
    keys: dict[str, str] = {canonicalize_name(key): key for key in sources}
    for name in installed_triton.INTEL_NAMES:
        if name != needs.triton.name and name in keys:
            del sources[keys[name]]
    for wanted in needs.from_index:
        key = keys.get(wanted.name, wanted.name)
        present = project_requirements.list_choices(sources.get(key, []))
        markers = [each.get("marker") for each in present if each.get("index") == index]
        if any(holds_on(LINUX, marker) and holds_on(WINDOWS_X64, marker) for marker in markers):
            continue
        limited = [
            {**each, "marker": project_requirements.limit_to_others(each.get("marker"))}
            for each in present
        ]
        sources[key] = [*limited, {"index": index, "marker": XPU_SYSTEMS}]

    sync = ["uv", "sync", *_select_list(array, "--extra")]
    if "workspace" in uv:
        sync.append("--all-packages")
    if needs.triton.name in situation.installed_tritons:
        sync += ["--reinstall-package", needs.triton.name]
    return [sync]


def configure_poetry(project: Table, situation: Situation) -> Commands:
    """Add the XPU builds to a Poetry project, and return the commands that sync it.

    The packages go in their own group, which Poetry installs by default.
    """
    needs = situation.needs
    poetry = ensure_table(project, "tool.poetry")
    source = _add_index(poetry.setdefault("source", []), needs, {"priority": "explicit"})
    group = ensure_table(poetry, f"group.{_POETRY_GROUP}.dependencies")
    for _, table in project_requirements.find_entry_tables(project):
        if table is not group:
            _limit_poetry_entries(table, needs, source)

    here = {"markers": XPU_SYSTEMS}
    for wanted in needs.from_index:
        group[wanted.name] = {"version": str(wanted.specifier) or "*", "source": source, **here}
    for wanted in needs.others:
        group.setdefault(wanted.name, {"version": "*", **here})
    for pin in situation.empty_wheels:
        choices = [{"path": name_empty_wheel(pin), **here}]
        if pin.name == "triton":  # Poetry would use the empty wheel on ARM Linux too.
            version = project_requirements.get_pinned_version(pin)
            choices.append({"version": f"!={version}", "markers": OTHER_LINUX})
        group[pin.name] = choices

    # Poetry removes packages before it installs any, but it updates them in between.
    staying = {each.name for each in [*needs.from_index, *situation.empty_wheels]}
    if staying.isdisjoint(situation.installed_tritons):
        return [["poetry", "update", "--sync", needs.triton.name]]
    commands = [["poetry", "lock"]]
    if situation.installed_tritons:
        commands.append(["poetry", "run", "pip", "uninstall", "-y", *situation.installed_tritons])
    return [*commands, ["poetry", "install", "--no-root"]]


def _limit_poetry_entries(table: Table, needs: Needs, xpu_source: str) -> None:
    """Limit Poetry entries for another torch build or Triton to systems without XPU builds."""
    builds = [build.name for build in needs.builds]
    for key, entry in table.items():
        name = canonicalize_name(key)
        if name not in (*builds, *installed_triton.NON_INTEL_NAMES):
            continue
        choices = project_requirements.list_choices(entry)
        limited = []
        for choice in choices:
            names_a_build = "+" in choice.get("version", "") or choice.keys() & {"source", "url"}
            if choice.get("source") != xpu_source and (names_a_build or name not in builds):
                choice = {
                    **choice,
                    "markers": project_requirements.limit_to_others(choice.get("markers")),
                }
            limited.append(choice)
        if limited != choices:
            table[key] = limited if isinstance(entry, list) else limited[0]


def configure_pdm(project: Table, situation: Situation) -> Commands:
    """Add the XPU builds to a PDM project, and return the commands that sync it.

    Each package's page becomes an extra source, because binding a package to an index would apply
    to every system.
    """
    needs = situation.needs
    array = project_requirements.choose_list(project)
    for build in needs.builds:
        _limit_pdm_pins(project, build)
    for wanted in [*needs.from_index, *situation.empty_wheels, *needs.others]:
        project_requirements.add_requirement(array.lines, wanted)
        # PDM uses a locked version for every target that allows it, even one with no wheel.
        version = project_requirements.get_pinned_version(wanted)
        if wanted.name == "triton":
            exclusion = Requirement(f"triton!={version}")
            project_requirements.add_requirement(array.lines, exclusion, OTHER_LINUX)
        elif version and wanted in needs.builds and not _pins_a_build(project, wanted.name):
            same_release = Requirement(f"{wanted.name}=={version.partition('+')[0]},!={version}")
            project_requirements.add_requirement(array.lines, same_release, OTHER_SYSTEMS)

    pages = {f"xpu-{each.name}": _make_url(needs.pages[each.name]) for each in needs.from_index}
    if situation.empty_wheels:
        pages["empty-wheels"] = "file:///${PROJECT_ROOT}/"
    sources = ensure_table(project, "tool.pdm").setdefault("source", [])
    for name, url in pages.items():
        if all(source.get("name") != name for source in sources):
            sources.append({"name": name, "url": url, "type": "find_links"})

    commands = []
    if situation.installed_tritons:
        python = ["pdm", "run", "python", "-m"]
        install_pip = [*python, "ensurepip"]  # PDM creates environments without pip.
        remove_tritons = [*python, "pip", "uninstall", "-y", *situation.installed_tritons]
        commands = (
            [remove_tritons] if packages.find_folder("pip") else [install_pip, remove_tritons]
        )
    lock = ["pdm", "lock", "--update-reuse"]
    selection = ["--no-self", *_select_list(array, "--group")]
    if any("platform" in target for target in get(situation.pdm_lock, "metadata.targets", [])):
        if not commands:
            return [["pdm", "install", *selection]]
        return [lock, *commands, ["pdm", "sync", *selection]]

    # One target holds only one build of torch. PDM keeps a package that two targets share out of
    # the later targets only, so the two with XPU builds come first, and one more fits.
    first, second = "manylinux_2_28_x86_64", "windows_amd64"
    if WINDOWS:
        first, second = second, first
    has_cuda_pin = _pins_a_build(project, "torch")  # No such build exists for a Mac.
    third = "manylinux_2_28_aarch64" if has_cuda_pin else "macos_14_0_arm64"
    # The other targets come last, since a project may not support them.
    later = [[*lock, "--append", "--platform", target] for target in (second, third)]
    return [[*lock, "--platform", first], *commands, ["pdm", "sync", *selection], *later]


def _limit_pdm_pins(project: Table, build: Requirement) -> None:
    """Limit a pin such as `torch==2.13.0` to the systems that have no XPU builds.

    Otherwise PDM would lock the XPU wheel under that plain version, and keep the installed torch.
    """
    version = project_requirements.get_pinned_version(build)
    for array in project_requirements.find_lists(project):
        for position, line in enumerate(array.lines):
            for pin in project_requirements.parse_lines([line], build.name):
                is_plain = project_requirements.get_pinned_version(pin) not in ("", version)
                if (
                    version
                    and is_plain
                    and not project_requirements.is_limited_to_others(pin.marker)
                ):
                    array.lines[position] = project_requirements.limit_requirement(pin)


def _pins_a_build(project: Table, name: str) -> bool:
    """Return whether a project pins a build such as `2.9.1+cu128` where no XPU build exists."""
    for requirement in project_requirements.find_requirements(project, name):
        names_a_build = requirement.url or "+" in project_requirements.get_pinned_version(
            requirement
        )
        if names_a_build and project_requirements.is_limited_to_others(requirement.marker):
            return True
    return False


def configure_pixi(project: Table, situation: Situation) -> Commands:
    """Add the XPU builds to a pixi project, and return the commands that sync it.

    The packages go in the targets that have XPU builds. Other vendors' Tritons get an override.
    """
    needs = situation.needs
    pixi = project if situation.file.name == "pixi.toml" else ensure_table(project, "tool.pixi")
    # Before pixi 0.43 the workspace's table was named `project`.
    platforms = get(pixi, "workspace.platforms") or get(pixi, "project.platforms")
    # Environments that do not have torch must not get it.
    feature_name = min(project_requirements.find_pixi_features_with(project, "torch"), default="")
    feature = ensure_table(pixi, "feature").setdefault(feature_name, {}) if feature_name else pixi
    platforms = feature.get("platforms") or platforms
    for platform in _PIXI_PLATFORMS:
        if platforms and platform not in platforms:
            continue
        table = ensure_table(feature, f"target.{platform}.pypi-dependencies")
        keys: dict[str, str] = {canonicalize_name(key): key for key in table}
        for wanted in needs.from_index:
            key = keys.get(wanted.name, wanted.name)
            version = str(wanted.specifier) or "*"
            entry = {"version": version, "index": _make_url(needs.xpu_index)}
            extras = get(table, f"{key}.extras")
            table[key] = {**entry, "extras": extras} if extras else entry
        for wanted in needs.others:
            table.setdefault(wanted.name, "*")
    for other in situation.other_tritons:
        override = {"version": "*", "env-markers": _choose_override_marker(other)}
        ensure_table(feature, "pypi-options.dependency-overrides")[other.name] = override

    environment = Path(sys.prefix).name
    selection = [] if environment == "default" else ["--environment", environment]
    return [["pixi", "reinstall", *selection]]


def _add_index(indexes: list[Table], needs: Needs, options: Table) -> str:
    """Add the XPU index to a project's list of indexes unless it is there. Return its name."""
    url = _make_url(needs.xpu_index)
    for index in indexes:
        if "name" in index and redact_url(index.get("url", "")).rstrip("/") == url.rstrip("/"):
            return str(index["name"])
    name = _INDEX_NAME
    while any(index.get("name") == name for index in indexes):
        name += "-2"
    indexes.append({"name": name, "url": url, **options})
    return name


def _make_url(location: str | Path) -> str:
    """Return a URL without its credentials, or the `file:` URL of a folder."""
    if "://" in str(location):
        return redact_url(str(location))
    return Path(location).as_uri()


def _select_list(array: project_requirements.RequirementList, extra_flag: str) -> list[str]:
    """Return the flags that make a sync install the extra or group that an array belongs to."""
    if array.extra:
        return [extra_flag, array.extra]
    if array.group:
        return ["--group", array.group]
    return []


def _choose_override_marker(other: OtherTriton) -> str:
    """Return the marker for the systems that keep another vendor's Triton.

    An override replaces the markers of what it overrides. So it includes a Mac, for which NVIDIA
    has no Triton, only if a package already requires one there.
    """
    if other.is_required_on_a_mac:
        return OTHER_SYSTEMS
    if other.name == "triton":
        return OTHER_LINUX
    return "sys_platform == 'never'"


def name_empty_wheel(pin: Requirement) -> str:
    """Return the file name of the empty wheel for a pin such as `triton==3.7.1+empty`."""
    version = project_requirements.get_pinned_version(pin)
    return f"{pin.name.replace('-', '_')}-{version}-py3-none-any.whl"


def build_empty_wheel(pin: Requirement, intel_triton: str) -> bytes:
    """Build a wheel that has no files and requires Intel's Triton. It is the same on every run."""
    version = project_requirements.get_pinned_version(pin)
    metadata = f"Metadata-Version: 2.1\nName: {pin.name}\nVersion: {version}\n"
    files = {
        "METADATA": f"{metadata}Requires-Dist: {intel_triton}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    folder = f"{pin.name.replace('-', '_')}-{version}.dist-info"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(f"{folder}/{name}"), text)
    return content.getvalue()
