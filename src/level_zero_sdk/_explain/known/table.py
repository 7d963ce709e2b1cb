"""The table of all known problems, root causes first."""

from . import add_ons, build, device, loading, programs, wheels

# The keys are the headings in docs/troubleshooting.md.
FAMILIES = {
    "Installing and importing torch and Triton": wheels.PROBLEMS,
    "Building a helper": build.PROBLEMS,
    "Loading a helper": loading.PROBLEMS,
    "Settings, compilers and native programs": programs.PROBLEMS,
    "Add-ons": add_ons.PROBLEMS,
    "The GPU and its driver": device.PROBLEMS,
}
PROBLEMS = [problem for family in FAMILIES.values() for problem in family]
