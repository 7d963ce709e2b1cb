"""Adjusts the plan if PyTorch does not support the Intel GPU, or torch is for another GPU."""

import os

from .._advice import FIX, advise
from .._settings import Environ
from .._system import hardware, installed_torch, packages, process
from .._system.paths import which
from .driver_advice import explain_unsupported_gpus
from .facts import Result


def find_other_vendor(environ: Environ) -> str | None:
    """Return "NVIDIA" or "AMD" if torch is built for that vendor's GPU and the machine has one."""
    vendors = {gpu.vendor for gpu in hardware.list_gpus() or ()}
    version = installed_torch.read_version()
    if "+rocm" in version or packages.read_constant("torch", "version.py", "hip"):
        if hardware.AMD in vendors or os.path.exists("/dev/kfd"):
            return "AMD"
    elif "+cu" in version or packages.read_constant("torch", "version.py", "cuda"):
        if hardware.NVIDIA in vendors:
            return "NVIDIA"
        nvidia_smi = which(environ, "nvidia-smi")  # It works in WSL, where the PCI bus is hidden.
        if nvidia_smi and process.run([nvidia_smi, "-L"], environ, 20).code == 0:
            return "NVIDIA"
    return None


def adjust_plan(
    results: dict[str, Result], only: list[str], skip: list[str], environ: Environ
) -> dict[str, Result]:
    """Adjust the checks' steps to this machine's GPUs. `only` and `skip` are the user's flags."""
    if "gpu" in skip:  # The environment is for another machine.
        return results
    if not only and results["torch"].status == "failure":
        vendor = find_other_vendor(environ)
        if vendor:
            return _remove_other_steps(results, vendor)
    return _add_unsupported_gpu_note(results)


def _remove_other_steps(results: dict[str, Result], vendor: str) -> dict[str, Result]:
    """Remove every step except torch's, because torch uses this vendor's GPU and not Intel's."""
    adjusted = dict(results)
    for name, result in results.items():
        if name == "torch":
            continue
        fix = result.fix
        if result.status in ("failure", "warning"):
            fix = advise(f"Ignore this while torch uses the {vendor} GPU")
            if result.step and not result.step.is_skipped:
                fix += advise("Fix it anyway", [*FIX, "--only", name])
        adjusted[name] = result._replace(step=None, fix=fix)
    return adjusted


def _add_unsupported_gpu_note(results: dict[str, Result]) -> dict[str, Result]:
    """If every Intel GPU is older than Arc, say so in the steps for torch and the driver."""
    gpus = hardware.list_intel_gpus()
    if not gpus or not all(gpu.is_older_than_arc for gpu in gpus):
        return results
    message = explain_unsupported_gpus(gpus)
    note = f"{message} torch.compile may still fail after this step."
    steps = {name: result.step for name, result in results.items() if result.step}
    names = [name for name, step in steps.items() if name == "torch" or step.changes_the_system]
    adjusted = dict(results)
    for name in names or list(steps)[:1]:
        step = steps[name]
        if step.skip_reason != message:
            adjusted[name] = results[name]._replace(step=step._replace(notes=[note, *step.notes]))
    return adjusted
