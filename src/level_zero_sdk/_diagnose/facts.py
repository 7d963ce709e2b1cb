"""What doctor's checks share. Each fact is found once, on demand, and nothing is written."""

from __future__ import annotations

import importlib.util
import io
import json
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .. import _activate, _compiler, _process, _resolve, _settings
from .._errors import SdkError
from .._host import msvc, toolchain
from .._report import Report
from .._sdk import Sdk
from .._search import Search
from .explain import explain

INTEL_TRITONS = ("triton-xpu", "pytorch-triton-xpu")
DEVICE_SECONDS = 20.0
BUILD_SECONDS = 180.0
REPORT_FIX = "report this, with the output of `lz-sdk doctor --json`"


class Result(NamedTuple):
    status: Literal["ok", "warning", "failure", "skipped"]
    detail: str
    fix: str | None = None


QUICK = Result("skipped", "not run with --quick", "run `lz-sdk doctor` without --quick")


def only_on(system: str) -> Result:
    return Result("skipped", f"applies to {system} only", "nothing to do")


class Facts:
    def __init__(self, environ: Mapping[str, str], quick: bool, stack: ExitStack) -> None:
        self.environ = environ
        self.quick = quick
        self._stack = stack

    @cached_property
    def bad_settings(self) -> dict[str, SdkError]:
        errors = {}
        for name in (name for name in self.environ if name.startswith("LZ_SDK_")):
            try:
                _settings.read({name: self.environ[name]})
            except SdkError as error:
                errors[name] = error
        return errors

    @cached_property
    def search(self) -> Search:
        usable = {k: v for k, v in self.environ.items() if k not in self.bad_settings}
        return Search(_settings.read(usable), Report())

    @cached_property
    def sdk(self) -> Sdk | None:
        return _resolve.find(self.search)

    @cached_property
    def scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="lz-doctor-", ignore_cleanup_errors=True)
        return Path(self._stack.enter_context(folder))

    @cached_property
    def intel_triton(self) -> metadata.Distribution | None:
        return next(filter(None, map(distribution, INTEL_TRITONS)), None)

    @property
    def triton_version(self) -> str:
        return self.intel_triton.version if self.intel_triton else ""

    @cached_property
    def intel_backend(self) -> Path | None:
        triton = package_folder("triton")
        return (
            triton / "backends/intel" if triton and (triton / "backends/intel").is_dir() else None
        )

    @cached_property
    def compiler_variables(self) -> dict[str, str] | SdkError:
        """What activation would change for the compiler, or why it could not."""
        if sys.platform != "win32" or not self.search.settings.compiler:
            return {}
        added = None
        try:
            if toolchain.inspect(self.environ, self.triton_version).needs_msvc:
                added = _compiler.cached(self.environ, self.search.cache)
                if added is None and not self.quick:
                    added = msvc.additions(self.environ, msvc.newest(self.environ))
        except SdkError as error:
            return error
        return _compiler.changes(self.environ, added)

    @cached_property
    def child_environ(self) -> dict[str, str]:
        """What Triton would see, spelled out, with the hook off so that nothing is fetched."""
        environ = dict(self.environ)
        environ.update(LZ_SDK_DISABLE="1", PYTHONDONTWRITEBYTECODE="1")
        # Triton and the GPU driver each keep a cache.
        for name in ("TRITON_CACHE_DIR", "TRITON_HOME", "NEO_CACHE_DIR", "SYCL_CACHE_DIR"):
            environ[name] = str(self.scratch)
        return environ

    @cached_property
    def build_environ(self) -> dict[str, str]:
        assert self.sdk is not None
        environ = {**self.child_environ, **_activate.sdk_variables(self.search, self.sdk)}
        if isinstance(self.compiler_variables, dict):
            environ.update(self.compiler_variables)
        if sys.platform == "linux":
            from .. import _link

            def linked(loader: Path) -> Path:
                return _link.make(self.scratch / "link", loader)

            environ.update(_link.variables(environ, self.sdk, self.search.loader, linked))
        return environ

    @cached_property
    def devices(self) -> dict[str, Any] | SdkError:
        """The loader's answer, or how asking it went wrong."""
        assert self.search.loader is not None
        fix = "reinstall the GPU driver, and remove any second copy of the loader"
        try:
            return self.ask(["devices", str(self.search.loader.path)], DEVICE_SECONDS, fix)
        except SdkError as error:
            return error

    def ask(
        self, words: list[str], seconds: float, fix: str, environ: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """Run a task of child.py. A crash, a hang or an exception there is an SdkError here."""
        command = [sys.executable, "-m", f"{__package__}.child", *words]
        outcome = _process.run(command, environ or self.child_environ, seconds)
        # Drivers and compilers print too, so the answer is the line that carries the mark.
        _, mark, answer = outcome.stdout.rpartition(b"lz-sdk-answer:")
        if outcome.code != 0 or not mark:
            raise failure(outcome, seconds, fix)
        return dict(json.loads(answer.splitlines()[0]))


def failure(outcome: _process.Outcome, seconds: float, fix: str) -> SdkError:
    """Say how a child ended, with the cause if its output shows one."""
    if outcome.code is None:
        return SdkError(f"it hung: no answer in {seconds:.0f} s", fix)
    if outcome.code < 0 or outcome.code >= 0xC0000000:
        how = f"signal {-outcome.code}" if outcome.code < 0 else f"status {outcome.code:#x}"
        return SdkError(f"it crashed with {how}", fix)
    for finding in explain(io.BytesIO(outcome.stdout + b"\n" + outcome.stderr)):
        return SdkError(f"{finding.summary} ({finding.id}): {finding.evidence}", finding.fix)
    lines = outcome.text.splitlines() or ["no output"]
    line = next((line for line in lines if "error" in line.lower()), lines[-1])
    return SdkError(f"it failed with exit code {outcome.code}: {line.strip()[:300]}", fix)


def distribution(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name)), None)


def package_folder(name: str) -> Path | None:
    """Where a package is, without importing it."""
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None
