"""Old names, until their callers have moved."""

from . import installed_torch, packages, signals

UNKNOWN = installed_torch.UNKNOWN
torch_version = installed_torch.read_version
torch_has_xpu = installed_torch.has_xpu
own_package = packages.find_own_folder
stopped_by_signals = signals.raise_on_stop
run_in_terminal = signals.run_in_terminal
Stopped = signals.Stopped


def builds_in_place() -> str:
    import importlib

    environment = importlib.import_module("level_zero_sdk._torch_install.environment")
    return str(environment.describe_builds())
