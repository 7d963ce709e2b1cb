"""Adjusts the plan where PyTorch does not support the Intel GPU, or torch is for another GPU."""

import os

from .._settings import Environ
from .._system import advice, hardware, host, packages, process
from .._system.paths import which
from .facts import Result
from .privacy import scrub


def find_other_vendor(environ: Environ) -> str | None:
    """Return "NVIDIA" or "AMD" if torch is built for that vendor's GPU and the machine has one."""
    vendors = {gpu.vendor for gpu in hardware.gpus() or ()}
    if _is_built_for("+rocm", "hip"):
        has_one = hardware.AMD in vendors or os.path.exists("/dev/kfd")
        return "AMD" if has_one else None
    if _is_built_for("+cu", "cuda"):
        has_one = hardware.NVIDIA in vendors or _nvidia_smi_finds_a_gpu(environ)
        return "NVIDIA" if has_one else None
    return None


def _is_built_for(local_version: str, toolkit: str) -> bool:
    toolkit_version = packages.assigned_string("torch", "version.py", toolkit)
    return local_version in host.torch_version() or bool(toolkit_version)


def _nvidia_smi_finds_a_gpu(environ: Environ) -> bool:
    """Ask nvidia-smi, which also works in WSL, where the PCI bus is hidden."""
    program = which(environ, "nvidia-smi")
    return program is not None and process.run([program, "-L"], environ, 20).code == 0


def adjust_plan(
    results: dict[str, Result], only: list[str], skip: list[str], environ: Environ
) -> dict[str, Result]:
    """Fit the checks' fixes to this machine's GPUs. `only` and `skip` are the user's flags."""
    if "gpu" in skip:  # The environment is for another machine.
        return results
    if not only and results["torch"].status == "failure":
        vendor = find_other_vendor(environ)
        if vendor:
            return _drop_other_fixes(results, vendor, environ)
    return _note_unsupported_gpus(results)


def _drop_other_fixes(
    results: dict[str, Result], vendor: str, environ: Environ
) -> dict[str, Result]:
    """Remove every fix but torch's, since this environment will not use the Intel GPU."""
    adjusted = dict(results)
    for name, result in results.items():
        if name == "torch":
            continue
        if result.status not in ("failure", "warning"):
            adjusted[name] = result._replace(remedy=None)
            continue
        fix = f"nothing is needed while torch uses the {vendor} GPU"
        if result.remedy and not result.remedy.refusal:
            fix += f". To fix it anyway, run {advice.lz_sdk('fix', '--only', name)}"
        fix = scrub(fix, environ)
        adjusted[name] = result._replace(remedy=None, fix=fix, needs_only_fix=False)
    return adjusted


def _note_unsupported_gpus(results: dict[str, Result]) -> dict[str, Result]:
    """If every Intel GPU is older than Arc, say so in the steps for torch and the driver."""
    gpus = hardware.intel_gpus()
    if not gpus or not all(gpu.is_older_than_arc for gpu in gpus):
        return results
    note = (
        f"PyTorch does not support this GPU, {' and '.join(map(str, gpus))}. It needs Intel Arc "
        "or newer, so torch.compile may still fail after this step."
    )
    remedies = {name: result.remedy for name, result in results.items() if result.remedy}
    names = [name for name in remedies if name == "torch" or remedies[name].changes_the_system]
    adjusted = dict(results)
    for name in names or list(remedies)[:1]:
        remedy = remedies[name]._replace(notes=[note, *remedies[name].notes])
        adjusted[name] = results[name]._replace(remedy=remedy)
    return adjusted
