"""What the checks share. Each fact is found once, and only a scratch folder is written to."""

import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import _level_zero_sdk_hook as hook

from .. import _activate, _settings
from .._cures.cure import Activation
from .._errors import SdkError
from .._findings import Status
from .._machine import interpreter, packages, system
from .._machine.places import INTEL
from .._prebuilt import key, sources
from .._problems.problem import Problem
from .._sdk import search
from .._sdk.sdk import Sdk
from .._settings import Environ
from .._store import Store
from .children import Children
from .result import Result, found

_STILL_NEEDED = (
    "Triton's helpers are prebuilt, so only graphs with CPU parts and the C++ wrapper need it"
)


class Facts:
    def __init__(
        self,
        shell: Environ,
        scratch: Path,
        *,
        quick: bool,
        checks_the_gpu: bool,
        may_use_network: bool,
    ) -> None:
        self.shell = shell  # As doctor was started.
        self.checks_the_gpu = checks_the_gpu  # If not, this set-up is for another machine.
        readable = [name for name in shell if not _settings.errors({name: shell[name]})]
        self.environ: Environ = {name: shell[name] for name in readable}
        # A frozen application has no hook, and arms the repairs with `activate`.
        is_armed = interpreter.FROZEN or hook.armed
        self.repairs = is_armed and _settings.repair(self.environ)
        self.quick = quick
        self.scratch = scratch
        self.may_use_network = may_use_network  # `fix` may, to learn what a remedy must run.
        self.cache = Store()  # As it is.
        self.store = Store(scratch / "store")  # With what an import of Triton would add.
        self.loader = system.find_loader(self.environ)
        self.sdk: Sdk | None = None
        with suppress(SdkError):  # The SDK's repair fails in the same way, and says why.
            self.sdk = search.find(self.environ, self.store)
        # The hook's own loop, with no network and with every write kept in the scratch folder.
        offline = {**self.environ, "LZ_SDK_OFFLINE": "1", "LZ_SDK_REPAIR": str(int(self.repairs))}
        self.prebuilt = self.repairs and sources.cover_triton(offline, self.store)
        changes, self.unrepaired = _activate.plan(offline, Activation(self.store, sdk=self.sdk))
        self.activated = _settings.changed(self.environ, changes)  # As Triton would see them.
        children = Children(self.activated, scratch, repairs=self.repairs)
        self.ask, self.run = children.ask, children.run

    @cached_property
    def intel_gpus(self) -> list[str] | None:
        """None if that cannot be told."""
        if sys.platform == "win32" and system.intel_adapters():
            return [name for name, _ in system.intel_adapters()]
        gpus = system.gpus()
        if gpus is None:
            return None
        return [f"Intel GPU {gpu}" for gpu in gpus if gpu.vendor == INTEL]

    def lacking(self, problem: Problem, detail: str, fix: str = "") -> Result:
        """Something that a build needs is missing. With prebuilt helpers Triton may make none."""
        if self.prebuilt and packages.triton_version() >= key.NO_LAUNCHERS_FROM:
            return found(problem, "warning", f"{detail}; {_STILL_NEEDED}", fix)
        return found(problem, "failure", detail, fix)

    def repaired(
        self, problem: Problem, detail: str, repair: str, otherwise: Status = "failure"
    ) -> Result:
        """The problem is here. Where the repairs are in force, the user need do nothing."""
        if not self.repairs:
            return found(problem, otherwise, detail)
        return Result("ok", f"{detail}; will be repaired: {repair}", repair=repair)
