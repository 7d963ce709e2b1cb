"""Finds the helpers that the installed Triton builds, by reading the Python of Intel's backend.

Triton has no list of them. Each is a call such as this, of which the name and the file are taken:

    compile_module_from_src(src=Path(folder, "driver.c").read_text(), name="spirv_utils", fast=x)

A *switch* is a further parameter that takes True or False, as `fast` does here. Each of its values
may give another variant of the helper. Nothing is imported or run, and a call that cannot be read
is reported, never guessed at.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from .._errors import SdkError
from . import advice, packages

_COMPILE = "compile_module_from_src"
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp")
# Every release so far gives these files these names. That serves where the call cannot be read.
_USUAL_NAMES = {
    "driver.c": "spirv_utils",
    "arch_parser.c": "arch_utils",
    "extension_utils.c": "extension_utils_impl",
}

Options = dict[str, object]  # The keywords of one call, beside `src` and `name`.
_Variables = dict[str, ast.expr | None]  # What each is set to. None: to several things.


class Helper(NamedTuple):
    """Describes a helper that is compiled from one file, and so is the same for everyone."""

    name: str
    source: Path
    # Each way in which Triton could ask for it. Several may give the same library.
    options: list[Options]
    # How many variants its call chooses between as it runs, by the switches that it names.
    variants: int = 1


class Survey(NamedTuple):
    """Tells what Intel's backend builds, apart from launchers and the profiler's helper."""

    helpers: list[Helper]
    # Where it may build something else: a call or a source file that we cannot account for.
    unclear: list[str]

    @property
    def doubt(self) -> SdkError | None:
        """Say why these helpers may not be all, if there is a reason."""
        if not self.unclear:
            return None
        problem = f"level-zero-sdk cannot tell what Triton builds from {', '.join(self.unclear)}"
        return SdkError(problem, advice.unless_frozen("update level-zero-sdk"))


class _Signature(NamedTuple):
    """Describes the parameters of `compile_module_from_src`."""

    parameters: list[str]
    switches: dict[str, list[object]]  # The values of each, its default first.


@cache
def installed() -> Survey:
    """Survey the installed Triton. If it is not Intel's, it has no helpers."""
    backend = packages.intel_backend()
    if backend is None:
        return Survey([], [])
    return survey(backend)


def names() -> list[str]:
    """List the names of the installed Triton's helpers that can be prebuilt."""
    return list(dict.fromkeys(helper.name for helper in installed().helpers))


def survey(backend: Path) -> Survey:
    """Read every use of `compile_module_from_src` in this folder."""
    files = _files_in(backend)
    sources = {file.name: file for file in files if file.suffix in _SOURCE_SUFFIXES}
    texts = {file: file.read_bytes() for file in files if file.suffix == ".py"}
    modules, unclear = _parse(texts)
    signature = _signature(modules.get(backend / "driver.py"))

    helpers = []
    for file, module in modules.items():
        for use, variables in _uses(module, texts[file]):
            helper, is_clear = _read_use(use, variables, signature, sources)
            if helper:
                helpers.append(helper)
            if not is_clear:
                unclear.append(f"line {use.lineno} of {file.name}")

    accounted_for = {helper.source for helper in helpers}
    for name, source in sources.items():
        if source in accounted_for:
            continue
        if name in _USUAL_NAMES:
            helpers.append(Helper(_USUAL_NAMES[name], source, _every_setting(signature, {})))
        elif any(_is_quoted_in(text, name) for text in texts.values()):
            unclear.append(name)

    needed = [helper for helper in helpers if helper.name != packages.PROFILER_HELPER]
    return Survey(sorted(needed, key=_place_in_order), unclear)


def _files_in(backend: Path) -> list[Path]:
    """List the backend's Python and C files, without walking its many headers."""
    files = []
    for folder, subfolders, file_names in os.walk(backend):
        subfolders[:] = sorted(set(subfolders) - {"include", "__pycache__"})
        files += [Path(folder, name) for name in sorted(file_names)]
    return files


def _is_quoted_in(text: bytes, file_name: str) -> bool:
    return bool(re.search(rb"""["'/]%s["']""" % re.escape(os.fsencode(file_name)), text))


def _place_in_order(helper: Helper) -> int:
    """Put the usual helpers first, in their usual order."""
    usual = list(_USUAL_NAMES)
    if helper.source.name in usual:
        return usual.index(helper.source.name)
    return len(usual)


def _parse(texts: dict[Path, bytes]) -> tuple[dict[Path, ast.Module], list[str]]:
    """Parse the files that name the function. Also return the names of those that do not parse."""
    modules = {}
    unreadable = []
    for file, text in texts.items():
        if _COMPILE.encode() not in text:
            continue
        try:
            modules[file] = ast.parse(text)
        except (SyntaxError, ValueError):
            unreadable.append(file.name)
    return modules, unreadable


def _signature(driver: ast.Module | None) -> _Signature:
    """Read the function's parameters from its definition in driver.py."""
    for statement in driver.body if driver else []:
        if isinstance(statement, ast.FunctionDef) and statement.name == _COMPILE:
            return _read_parameters(statement.args)
    return _Signature(["src", "name"], {})


def _read_parameters(arguments: ast.arguments) -> _Signature:
    """Take a parameter for a switch if its default or its annotation is a bool."""
    positional = [*arguments.posonlyargs, *arguments.args]
    no_defaults = [None] * (len(positional) - len(arguments.defaults))
    parameters = [*positional, *arguments.kwonlyargs]
    defaults = [*no_defaults, *arguments.defaults, *arguments.kw_defaults]

    switches = {}
    for parameter, default in zip(parameters, defaults, strict=True):
        values: list[object] = [default.value] if isinstance(default, ast.Constant) else []
        annotation = ast.unparse(parameter.annotation) if parameter.annotation else ""
        if "bool" in annotation or any(isinstance(value, bool) for value in values):
            switches[parameter.arg] = list(dict.fromkeys([*values, False, True]))
    return _Signature([parameter.arg for parameter in parameters], switches)


def _uses(module: ast.Module, text: bytes) -> Iterator[tuple[ast.expr, _Variables]]:
    """Yield each call of the function, and each other use of it, with the variables in reach."""
    aliases = re.findall(rf"{_COMPILE}\s+as\s+(\w+)", text.decode(errors="replace"))
    function_names = {_COMPILE, *aliases}
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        if any(name.encode() in line for name in function_names):
            lines.append(number)

    def search(node: ast.AST, variables: _Variables) -> Iterator[tuple[ast.expr, _Variables]]:
        if isinstance(node, ast.stmt) and not _spans_any(node, lines):
            return  # Most of the file, which would take long to walk.
        if isinstance(node, ast.FunctionDef):
            variables = {**variables, **_assignments(ast.walk(node))}
        if isinstance(node, ast.expr) and _last_name(node) in function_names:
            yield node, variables
            return
        for child in ast.iter_child_nodes(node):
            yield from search(child, variables)

    return search(module, _assignments(module.body))


def _spans_any(statement: ast.stmt, lines: list[int]) -> bool:
    last_line = statement.end_lineno or statement.lineno
    return any(statement.lineno <= line <= last_line for line in lines)


def _last_name(node: ast.expr) -> str | None:
    """Return `b` for the expressions `b` and `a.b`, and for a call of either."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return None


def _assignments(nodes: Iterable[ast.AST]) -> _Variables:
    """Collect the variables that these nodes set."""
    variables: _Variables = {}
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=value)
                | ast.withitem(optional_vars=ast.Name(id=name), context_expr=value)
            ):
                variables[name] = None if name in variables else value
            case (
                ast.arg(arg=name)
                | ast.AugAssign(target=ast.Name(id=name))
                | ast.For(target=ast.Name(id=name))
            ):
                variables[name] = None
    return variables


def _read_use(
    use: ast.expr, variables: _Variables, signature: _Signature, sources: dict[str, Path]
) -> tuple[Helper | None, bool]:
    """Return the helper that a use of the function builds, and whether that is all it can build."""
    if not isinstance(use, ast.Call):  # It is passed on, and called where we cannot see.
        return None, False
    arguments = dict(zip(signature.parameters, use.args, strict=False))
    arguments.update({keyword.arg: keyword.value for keyword in use.keywords if keyword.arg})

    name = _resolve(arguments.pop("name", None), variables)
    if not (isinstance(name, ast.Constant) and isinstance(name.value, str)):
        return None, False
    if name.value == packages.LAUNCHER:
        return None, packages.triton_has_launchers()
    source = _file_read_by(arguments.pop("src", None), variables, sources)
    if source is None:
        return None, name.value == packages.PROFILER_HELPER

    constants: Options = {}
    decided_later = set()
    for parameter, argument in arguments.items():
        value = _resolve(argument, variables)
        if isinstance(value, ast.Constant):
            constants[parameter] = value.value
        else:
            decided_later.add(parameter)
    named_switches = decided_later.intersection(signature.switches)
    options = _every_setting(signature, constants)
    helper = Helper(name.value, source, options, variants=2 ** len(named_switches))

    if any(keyword.arg is None for keyword in use.keywords):  # With `**options`, any may be given.
        decided_later.update(signature.parameters[2:])
    return helper, decided_later.issubset(signature.switches)


def _every_setting(signature: _Signature, constants: Options) -> list[Options]:
    """Combine a call's constant arguments with each setting of the switches."""
    settings = []
    for values in product(*signature.switches.values()):
        settings.append({**constants, **dict(zip(signature.switches, values, strict=True))})
    return settings


def _resolve(node: ast.expr | None, variables: _Variables) -> ast.expr | None:
    """Replace a variable by the one thing that it is set to, or by None."""
    if isinstance(node, ast.Name):
        return _resolve(variables.get(node.id), _without(node.id, variables))
    return node


def _file_read_by(
    node: ast.expr | None, variables: _Variables, sources: dict[str, Path]
) -> Path | None:
    """Return the one source file whose unchanged text this expression gives, if it is such."""
    call = _resolve(node, variables)
    if not isinstance(call, ast.Call):
        return None
    is_method_that_reads = _last_name(call) in ("read", "read_text")
    is_function_of_the_file = isinstance(call.func, ast.Name) and len(call.args) == 1
    if not (is_method_that_reads or is_function_of_the_file):
        return None
    named = {os.path.basename(string) for string in _strings_in(call, variables)}
    files = [sources[name] for name in named if name in sources]
    if len(files) != 1:
        return None
    return files[0]


def _strings_in(expression: ast.expr, variables: _Variables) -> Iterator[str]:
    """Yield the strings in an expression, and in those that its variables are set to."""
    for node in ast.walk(expression):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Name) and (value := variables.get(node.id)):
            yield from _strings_in(value, _without(node.id, variables))


def _without(name: str, variables: _Variables) -> _Variables:
    """Leave out a variable that is being followed, since it may be set in terms of itself."""
    return {**variables, name: None}
