"""An environment whose torch `fix` is about to replace, and ways to stop `fix` as it does."""

import os
import signal
import threading
import time
from contextlib import contextmanager

from . import index, rigs
from .index import Environment, statuses
from .zips import write_tree

OLD = {"torch": "2.12.0+cu128", "torchvision": "0.27.0+cpu", "triton": "3.7.0", "sympy": "1.0"}
NEW = {
    "torch": "2.12.0+xpu",
    "torchvision": "0.27.0+xpu",
    "triton_xpu": "3.7.1",
    "sympy": "2.0",
    "runtime": "1",
}
TORCH_WHEEL = "/xpu/files/torch-2.12.0%2Bxpu-py3-none-any.whl"
TRITON_WHEEL = "/xpu/files/triton_xpu-3.7.1-py3-none-any.whl"
FILES = 10
# The new torch waits in its first import, if it is told where to say so.
_WAITING = """
import os, time
def main():
    print("torchrun", __file__)
note = os.environ.get("AT_THE_IMPORT_CHECK")
if note and not os.path.exists(note):
    with open(note + ".draft", "w") as file:
        file.write(str(os.getpid()))
    os.rename(note + ".draft", note)
    time.sleep(60)
"""
_KILLER = """
import os, sys
left = int(os.environ.get("RENAMES", -1))
def count(event, args):
    global left
    if event == "os.rename" and ".lz-" in str(args) and "fix" in sys.argv:
        left -= 1
        if left == -1:
            os._exit(99)
sys.addaudithook(count)
"""


def padding(folder):
    return {f"{folder}/part{number}.txt": os.urandom(40_000) for number in range(FILES)}


def replace_on_index(server, wheel):
    """Make this the only XPU build of its project."""
    server.pages.pop(f"/xpu/{wheel[0].partition('-')[0].replace('_', '-')}/", None)
    index.publish(server, "/xpu", [wheel])


def new_torch(*more_needs, body=_WAITING, pure=True):
    """It needs a newer sympy and a runtime that installs into the prefix, and it has a script."""
    files = {
        "torch/__init__.py": body,
        "torch/version.py": "__version__ = '2.12.0+xpu'",
        "torch-2.12.0+xpu.dist-info/entry_points.txt": "[console_scripts]\ntorchrun = torch:main",
        **padding("torch/new"),
    }
    needs = ["sympy>=2", "triton-xpu==3.7.1", "runtime", *more_needs]
    return index.wheel("torch", "2.12.0+xpu", files, needs, pure=pure)


def fill(server):
    index.fill(server)
    replace_on_index(server, new_torch())
    index.publish(server, "/xpu", [index.torch("2.13.0+xpu", "triton-xpu==3.7.2")])
    runtime = index.wheel("runtime", "1", padding("runtime-1.data/data/share/runtime"))
    index.publish(server, "/simple", [runtime, index.wheel("other", "1"), index.wheel("late", "1")])


def old_environment(machine, server, installer):
    environment = Environment(
        machine, server, installer, "my env & (é)"
    )  # pip's scripts break on $.
    environment.install(*(f"{name}=={version}" for name, version in OLD.items()))
    return environment


def leftovers(environment):
    return [*environment.root.glob(".lz-*"), *environment.site.glob(".lz-*")]


def assert_new(environment, **others):
    assert environment.packages() == {**NEW, **others}
    assert environment.imports_triton()
    assert len(list(environment.site.glob("torch/new/part*.txt"))) == FILES
    assert len(list(environment.root.glob("share/runtime/*"))) == FILES
    assert leftovers(environment) == []


def assert_fails_and_changes_nothing(environment, *words, **options):
    before = environment.files()
    done = environment.fix("--yes", "--json", **options)
    assert statuses(done) == {"torch-without-xpu": "failed"}, done.err
    assert done.code == 1
    assert environment.files() == before
    assert leftovers(environment) == []
    for word in words:
        assert word in done.json["steps"][0]["summary"]
    return done


def start(environment, **options):
    """Linux: start `fix` in a process group of its own."""
    machine = environment.machine
    wrapper = machine.wrapper
    machine.wrapper = [*wrapper, rigs.program("setsid")]
    child = environment.start_fix("--yes", **options)
    machine.wrapper = wrapper
    return child


def kill(child):
    os.killpg(child.pid, signal.SIGKILL)
    child.wait()


@contextmanager
def at_the_download(environment, then=None, **options):
    """Give a `fix` that waits for torch's wheel. After the block it gets that, or `then`."""
    routes = environment.server.routes
    content, asked, go_on = routes[TORCH_WHEEL], threading.Event(), threading.Event()

    def wait(handler):
        asked.set()
        go_on.wait(60)
        return then(handler) if then else handler.reply(200, content)

    routes[TORCH_WHEEL] = wait
    child = start(environment, **options)
    assert asked.wait(60)
    if then is None:
        routes[TORCH_WHEEL] = content
    try:
        yield child
    finally:
        go_on.set()


def at_the_import_check(environment, **options):
    """Start `fix`. Return it, with the id of its child, once that is importing the new torch."""
    note = environment.machine.folder / "at-the-import-check"
    note.unlink(missing_ok=True)
    child = start(environment, AT_THE_IMPORT_CHECK=note, **options)
    while not note.exists():
        assert child.poll() is None, environment.machine.finish(child)
        time.sleep(0.01)
    return child, int(note.read_text())


def kill_at_the_import_check(environment, **options):
    child, importer = at_the_import_check(environment, **options)
    kill(child)
    os.kill(importer, signal.SIGKILL)


def kill_while_a_broken_torch_imports(environment, *more_needs, **options):
    broken = new_torch(*more_needs, body=f"{_WAITING}raise OSError('no luck')")
    replace_on_index(environment.server, broken)
    kill_at_the_import_check(environment, **options)


def kill_at_rename(environment, number, **variables):
    """Run `fix` until just before this one of its renames. Return whether it got that far."""
    write_tree(environment.machine.site, {"sitecustomize.py": _KILLER})
    child = environment.start_fix("--yes", RENAMES=number, **variables)
    return environment.machine.finish(child).code == 99


def kill_in_the_swap(environment):
    """Leave the old builds' metadata renamed out, and some of their files."""
    assert kill_at_rename(environment, 12)
    assert not list(environment.site.glob("torch-*/METADATA"))
