"""Changes an environment's packages atomically: stage, write the journal, swap, check the imports.

The installer never touches the environment, so the old torch works until the swap, and there is
nothing to undo but our own renames.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from .. import _log
from .._errors import SdkError, SourceError
from .._progress import show_timer
from .._settings import Environ
from .._system import advice, host, wheels
from . import (
    earlier_releases,
    environment,
    installer,
    owners,
    requirements,
    staging,
    swap,
    workspace,
)
from .environment import TRITON, Installed
from .index import TorchIndex
from .staging import Staged, Staging

# Imports these modules in one new Python. It returns why that failed, or None.
TryImports = Callable[[Sequence[str]], SdkError | None]
_NO_LIBRARIES = ("test", "tests", "docs", "examples", "benchmarks")


class Change(NamedTuple):
    """What a step asks for."""

    problem: str  # The step's id.
    builds: Sequence[Requirement]  # Of torch and its companions. It is empty where they stay.
    triton: Requirement | None  # As far as it is known before torch is here. None: it stays.
    others: Sequence[Requirement]  # They come from the user's own index.
    source: TorchIndex

    @property
    def links(self) -> list[str]:
        """List the index's pages for what comes from there, except Intel's empty `triton`."""
        wanted = [*self.builds, self.triton] if self.triton else self.builds
        return [self.source.link(requirement.name) for requirement in wanted]


def carry_out(change: Change, environ: Environ, try_imports: TryImports) -> str:
    """Make the change and return remarks on it, or raise with the environment as it was."""
    with workspace.alone():
        if workspace.JOURNAL.exists():
            problem = "another `lz-sdk fix` was stopped meanwhile"
            raise SdkError(problem, f"run {advice.lz_sdk('fix')} again")
        work = workspace.new_folders()
        workspace.remember_release(work)
        chosen, remarks = _stage(change, work, environ)
        with show_timer("preparing the swap"):
            leaving = _leaving(chosen)
            journal = _plan(change.problem, leaving, chosen, work, try_imports)
        # The plan has already named the packages that pin torch or Triton.
        named = (*host.FAMILY, TRITON)
        replaced = {each.name for each in leaving if each.package not in named}
        _swap_and_check(journal, work, try_imports)
    if replaced:
        versions = {
            each.name: each.version for each in environment.installed() if each.name in replaced
        }
        remarks += requirements.unmet_by(versions)
    if change.builds:
        earlier_releases.forget_goal()
        remarks += _about_nvidias_wheels(environ)
    return "; ".join(remarks)


def _stage(
    change: Change, work: workspace.Work, environ: Environ
) -> tuple[list[Staged], list[str]]:
    """Unpack the builds, then the Triton that the new torch names, then all else that is needed.

    Return the wheels that are to go in, and remarks on packages that would bring another Triton.
    """
    builds = [requirement.name for requirement in change.builds]
    unfit = builds if _is_triton_sound() else [*builds, *wheels.INTEL_TRITONS]
    stage = Staging(work, change.links, environ, unfit=unfit, unwanted=wheels.OTHER_TRITONS)
    wanted = [*change.builds, *change.others]
    if change.triton is None:
        return stage.complete(wanted), []

    triton = change.triton
    if change.builds:
        stage.add(change.builds)
        torch = stage.staged["torch"].unpacked.wheel
        triton = requirements.triton_for(torch.version, requirements.of(torch))
    empty_triton, remarks = keep_other_tritons_out(triton, change.source)
    if empty_triton:
        stage.links.append(change.source.link(empty_triton.name))
        stage.add([empty_triton])  # Before Intel's real one, whose version it pins.
        wanted.append(empty_triton)
    is_in_the_plan = bool(change.triton.specifier)
    return stage.complete([*wanted, triton]), [] if is_in_the_plan else remarks


def _is_triton_sound() -> bool:
    """Say whether the only Triton is Intel's, with all its files."""
    tritons = wheels.tritons()
    return len(tritons) == 1 and wheels.is_intels(tritons[0]) and environment.is_whole(tritons[0])


def keep_other_tritons_out(
    triton: Requirement, index: TorchIndex | None
) -> tuple[Requirement | None, list[str]]:
    """Deal with the packages that require another vendor's Triton, which would overwrite Intel's.

    Return the pin of Intel's empty `triton` where that meets one, and a remark on each of the rest.
    """
    dependents = list(requirements.dependents(wheels.OTHER_TRITONS))
    offered = _empty_triton(triton, index) if dependents and index else None
    pin = None
    remarks = []
    for package, requirement in dependents:
        if offered and requirement.name == "triton" and requirements.is_met(requirement, offered):
            pin = Requirement(f"triton=={offered}")
        else:
            remarks.append(
                f"{package} requires {requirement.name}, which would overwrite Intel's Triton: "
                f"from now on, install or update {package} with --no-deps"
            )
    return pin, remarks


def _empty_triton(triton: Requirement, index: TorchIndex) -> str | None:
    """Find the newest version of Intel's empty `triton` that goes with this real one."""
    if not triton.specifier:
        return None
    with suppress(SourceError):
        for release in reversed(index.xpu_releases("triton")):
            if requirements.is_met(triton, release):
                return f"{release}+xpu"
    return None


def _leaving(chosen: Sequence[Staged]) -> list[Installed]:
    """List the installed distributions that the new ones replace."""
    names = {each.unpacked.name for each in chosen}
    new_packages = {each.unpacked.package for each in chosen}
    installed = environment.installed()
    return [each for each in installed if each.name in names or each.package in new_packages]


def _plan(
    problem: str,
    leaving: Sequence[Installed],
    chosen: Sequence[Staged],
    work: workspace.Work,
    try_imports: TryImports,
) -> swap.Journal:
    """List the renames and what must import afterwards. Raise if a file is not ours to move."""
    new = staging.new_files(chosen)
    old = dict.fromkeys(each.package for each in leaving)
    journal = swap.plan(problem, leaving, new, work)
    renames = journal.outgoing + journal.incoming
    folders = {rename.path if rename.info else os.path.dirname(rename.path) for rename in renames}
    owners.check_folders(environment.joined(environment.ROOT, folder) for folder in folders)
    of_conda = environment.conda_owners(rename.path for rename in journal.outgoing)
    if of_conda:
        raise owners.clash_with_conda(of_conda)

    always = ["triton"]
    if "torch" in new or host.torch_version():
        always.insert(0, "torch")
    replaced = [package for package in old if package in new and package not in always]
    modules = [
        module
        for package in replaced
        for module in _modules(package, (file.path for file in new[package]))
    ]
    return journal._replace(modules=[*always, *_those_that_import(modules, try_imports)])


def _modules(package: str, paths: Iterable[str]) -> list[str]:
    """Name what programs import of a package: the module of its own name, or else its packages."""
    in_site = [Path(path) for path in paths if path.endswith(".py")]
    sites = (environment.PURELIB, environment.PLATLIB)
    single_files = [path.stem for path in in_site if path.parent in sites]
    folders = [
        path.parent.name
        for path in in_site
        if path.name == "__init__.py" and path.parent.parent in sites
    ]
    own_name = package.replace("-", "_")
    if own_name in (*single_files, *folders):
        return [own_name]
    return [name for name in folders if name.isidentifier() and name not in _NO_LIBRARIES]


def _those_that_import(modules: Sequence[str], try_imports: TryImports) -> list[str]:
    if not modules or try_imports(modules) is None:
        return list(modules)
    return [module for module in modules if try_imports([module]) is None]


def _swap_and_check(journal: swap.Journal, work: workspace.Work, try_imports: TryImports) -> None:
    """Make the renames, and reverse them unless the new packages are seen to import."""
    is_checked = False
    try:
        swap.write(journal, work)
        with show_timer("swapping the files"):
            swap.apply(journal)
        with show_timer("trying the new builds"):
            failure = _find_failing_import(journal.modules, try_imports)
        is_checked = failure is None
    finally:
        with host.signals_held_back():
            if not is_checked:
                with show_timer("putting the old files back"):
                    swap.reverse(journal)
                _log.warning("the packages are back as they were")
            swap.drop_journal()
            host.forget()
    if failure:
        raise _explain_failed_import(*failure, try_imports)


def _find_failing_import(
    modules: Sequence[str], try_imports: TryImports
) -> tuple[str, SdkError] | None:
    """Return the first module that does not import, with its error."""
    together = try_imports(modules)
    if together is None:
        return None
    for module in modules:
        error = try_imports([module])
        if error:
            return module, error
    return f"combination of {', '.join(modules)}", together


def _explain_failed_import(module: str, error: SdkError, try_imports: TryImports) -> SdkError:
    """Explain a failed import check, once the old files are back. The old torch may fail too."""
    old_version = host.torch_version() if module == "torch" else ""
    with show_timer("trying the old torch"):
        old_error = try_imports(["torch"]) if old_version else None
    if old_error is None:
        return SdkError(f"the new {module} does not import: {error.problem}", error.fix)
    problem = (
        f"torch does not import in this environment: {error.problem}; "
        f"the old torch {old_version} fails too"
    )
    if old_error.problem != error.problem:
        problem += f": {old_error.problem}"
    command = advice.command([sys.executable, "-c", "import torch"])
    return SdkError(
        problem,
        f"run {command} to see the full error, and fix its cause or use a new environment; "
        f"then run {advice.lz_sdk('fix')} again",
    )


def _about_nvidias_wheels(environ: Environ) -> Iterator[str]:
    """Say how to remove them. They stay, since a program may use one without requiring it."""
    unused = requirements.unused_nvidia_wheels()
    if unused:
        command = advice.command(installer.uninstall_command(environ, unused))
        yield f"no installed package requires NVIDIA's wheels now; to remove them, run {command}"
