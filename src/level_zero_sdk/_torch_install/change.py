"""Changes an environment's packages atomically: stage, write the journal, swap, check the imports.

The installer never touches the environment, so the old torch works until the swap, and there is
nothing to undo but our own renames.
"""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from .. import _log
from .._advice import FIX, Advice, advise
from .._errors import SdkError, SourceError
from .._progress import show_timer
from .._settings import Environ
from .._system import distributions, installed_torch, installed_triton, signals
from . import (
    THEN_RETRY,
    conda,
    earlier_releases,
    environment,
    installer,
    owners,
    requirements,
    staging,
    swap,
    workspace,
)
from .environment import PLATLIB, PURELIB, ROOT, TRITON, Installed
from .index import TorchIndex
from .staging import Staged, Staging
from .workspace import WorkFolders

# Imports these modules in one new Python process. Returns the error, or None if they all import.
TryImports = Callable[[Sequence[str]], SdkError | None]
_NOT_LIBRARIES = ("test", "tests", "docs", "examples", "benchmarks")


class Change(NamedTuple):
    """The packages that one step of `fix` installs."""

    problem: str  # The step's id.
    builds: Sequence[Requirement]  # For torch's family. Empty if torch stays.
    triton: Requirement | None  # As far as it is known before the download. None if Triton stays.
    others: Sequence[Requirement]  # These come from the user's usual index.
    xpu_index: TorchIndex

    @property
    def links(self) -> list[str]:
        """The index's pages for `builds` and `triton`."""
        wanted = [*self.builds, self.triton] if self.triton else self.builds
        return [self.xpu_index.locate_page(requirement.name) for requirement in wanted]


def apply(change: Change, environ: Environ, try_imports: TryImports) -> tuple[str, Advice]:
    """Install the packages of a change, and return a message and advice for the user.

    If anything fails, raise SdkError and leave the environment as it was.
    """
    with workspace.lock():
        if workspace.JOURNAL.exists():
            problem = "Another `lz-sdk fix` was interrupted while this one was waiting."
            raise SdkError(problem, advise("Try again", FIX))
        work = WorkFolders(workspace.create_folder(ROOT), workspace.create_folder(PURELIB))
        workspace.remember_release(work)
        chosen, messages = _stage(change, work, environ)
        with show_timer("Preparing to replace the packages"):
            names = {each.unpacked.name for each in chosen}
            packages = {each.unpacked.package for each in chosen}
            installed = environment.list_installed()
            leaving = [each for each in installed if each.name in names or each.package in packages]
            journal = _plan_swap(change.problem, leaving, chosen, work, try_imports)
        # The user has already been told about conflicts with the new torch and Triton.
        builds = (*installed_torch.FAMILY, TRITON)
        replaced = {each.name for each in leaving if each.package not in builds}
        _swap_and_check(journal, work, try_imports)

    if replaced:
        installed = environment.list_installed()
        versions = {each.name: each.version for each in installed if each.name in replaced}
        messages += requirements.describe_conflicts(versions)
    advice: Advice = ()
    if change.builds:
        earlier_releases.forget_goal()
        # They stay installed, because a program may use one without requiring it.
        if unused := requirements.list_unused_nvidia_packages():
            messages.append("No installed package requires NVIDIA's packages now.")
            command = installer.build_uninstall_command(environ, unused)
            advice = advise("To remove NVIDIA's packages, run", command)
    return " ".join(messages), advice


def _stage(change: Change, work: WorkFolders, environ: Environ) -> tuple[list[Staged], list[str]]:
    """Unpack torch's family, then the Triton that the new torch requires, then all dependencies.

    Return the packages to install, and warnings about packages that require another Triton.
    """
    must_replace = [requirement.name for requirement in change.builds]
    tritons = installed_triton.list_distributions()
    has_only_intel = len(tritons) == 1 and installed_triton.is_from_intel(tritons[0])
    if not has_only_intel or not distributions.is_intact(tritons[0]):
        must_replace += installed_triton.INTEL_NAMES
    stage = Staging(work, change.links, environ, must_replace)
    wanted = [*change.builds, *change.others]
    if change.triton is None:
        return stage.complete(wanted), []

    triton = change.triton
    if change.builds:
        stage.add(change.builds)
        torch = stage.staged["torch"].unpacked.distribution
        triton = requirements.choose_triton(torch.version, requirements.read(torch))
    stub, warnings = plan_stub(triton, change.xpu_index)
    if stub:
        stage.links.append(change.xpu_index.locate_page(stub.name))
        stage.add([stub])  # First, because the stub pins the version of Intel's real Triton.
        wanted.append(stub)
    has_plan_shown_warnings = bool(change.triton.specifier)
    return stage.complete([*wanted, triton]), [] if has_plan_shown_warnings else warnings


def plan_stub(
    triton: Requirement, index: TorchIndex | None
) -> tuple[Requirement | None, list[str]]:
    """Decide what to do about installed packages that require another vendor's Triton.

    That Triton would overwrite Intel's. Intel's stub package named `triton` prevents that. Return
    the stub's pin if it satisfies such a package, and a warning for each package that it does not.
    """
    dependents = list(requirements.find_dependents(installed_triton.NON_INTEL_NAMES))
    version = None
    if dependents and index and triton.specifier:
        with suppress(SourceError):
            matching = [r for r in index.list_releases("triton") if requirements.is_met(triton, r)]
            version = f"{matching[-1]}+xpu" if matching else None
    stub = None
    warnings = []
    for package, requirement in dependents:
        if version and requirement.name == "triton" and requirements.is_met(requirement, version):
            stub = Requirement(f"triton=={version}")
        else:
            warnings.append(
                f"The package {package} requires {requirement.name}, which would overwrite "
                f"Intel's Triton. From now on, install or update {package} with --no-deps."
            )
    return stub, warnings


def _plan_swap(
    problem: str,
    leaving: Sequence[Installed],
    chosen: Sequence[Staged],
    work: WorkFolders,
    try_imports: TryImports,
) -> swap.Journal:
    """Return the journal of renames, with the modules that must import after the swap.

    Raise CannotChange if a file that must move is read-only or belongs to someone else.
    """
    new = staging.list_new_files(chosen)
    old = dict.fromkeys(each.package for each in leaving)
    journal = swap.plan(problem, leaving, new, work)
    renames = journal.outgoing + journal.incoming
    folders = {rename.path if rename.info else os.path.dirname(rename.path) for rename in renames}
    owners.check_folders(environment.join(ROOT, folder) for folder in folders)
    conda.check_paths(rename.path for rename in journal.outgoing)

    always = ["torch", "triton"] if "torch" in new or installed_torch.read_version() else ["triton"]
    modules = []
    for package in old:
        if package in new and package not in always:
            modules += _list_modules(package, (file.path for file in new[package]))
    if modules and try_imports(modules):  # Only a module that imports now must import afterwards.
        modules = [module for module in modules if try_imports([module]) is None]
    return journal._replace(modules=[*always, *modules])


def _list_modules(package: str, paths: Iterable[str]) -> list[str]:
    """List the top-level modules to test for a package that has these files.

    That is the module named after the package if there is one, and otherwise all library folders.
    """
    sources = [Path(path) for path in paths if path.endswith(".py")]
    single_files = [path.stem for path in sources if path.parent in (PURELIB, PLATLIB)]
    folders = [
        path.parent.name
        for path in sources
        if path.name == "__init__.py" and path.parent.parent in (PURELIB, PLATLIB)
    ]
    own_name = package.replace("-", "_")
    if own_name in (*single_files, *folders):
        return [own_name]
    return [name for name in folders if name.isidentifier() and name not in _NOT_LIBRARIES]


def _swap_and_check(journal: swap.Journal, work: WorkFolders, try_imports: TryImports) -> None:
    """Make the journal's renames. Unless the new packages then import, undo them and raise."""
    is_checked = False
    try:
        swap.write_journal(journal, work)
        with show_timer("Replacing the files"):
            swap.apply(journal)
        with show_timer("Importing the new packages"):
            failure = _find_failing_import(journal.modules, try_imports)
        is_checked = failure is None
    finally:
        with signals.delay_stop():
            if not is_checked:
                with show_timer("Restoring the old files"):
                    swap.reverse(journal)
                _log.warning("The old packages were restored.")
            swap.delete_journal()
            environment.clear_caches()
    if failure:
        raise _explain_failed_import(*failure, try_imports)


def _find_failing_import(
    modules: Sequence[str], try_imports: TryImports
) -> tuple[str, SdkError] | None:
    """Return the first module that fails to import, with its error, or None if all import."""
    combined_error = try_imports(modules)
    if combined_error is None:
        return None
    for module in modules:
        error = try_imports([module])
        if error:
            return module, error
    return f"combination of {', '.join(modules)}", combined_error


def _explain_failed_import(module: str, error: SdkError, try_imports: TryImports) -> SdkError:
    """Create the error for a new module that failed to import, after the old files are restored.

    If the module is torch and the old torch fails too, the new build is not blamed.
    """
    old_version = installed_torch.read_version() if module == "torch" else ""
    with show_timer("Importing the old torch"):
        old_error = try_imports(["torch"]) if old_version else None
    if old_error is None:
        return SdkError(f"The new {module} does not import. {error.problem}", error.advice)
    problem = (
        f"Importing torch fails in this environment, and the old torch {old_version} fails too."
    )
    if old_error.problem == error.problem:
        problem += f" {error.problem}"
    else:
        problem += f"\nNew build: {error.problem}\nOld build: {old_error.problem}"
    return SdkError(
        problem,
        advise("To see the full error, run", [sys.executable, "-c", "import torch"])
        + advise("Fix its cause, or use a new environment", then=True)
        + THEN_RETRY,
    )
