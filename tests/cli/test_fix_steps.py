"""How `fix` plans, asks and reports, on checks and remedies that the tests make up."""

import pytest
from support.doctor import with_gpus

LINK = "https://terms.example/fwlink/?LinkId=21"
# The check `variables` fails until the file `mended` exists, and `devices` gives what it is told.
MADE_UP = """
import os, sys
from level_zero_sdk._doctor import checking
from level_zero_sdk._doctor.facts import Command, Remedy, Result, ok
from level_zero_sdk._results import Licence

def mend():
    open("mended", "w").close()
def interrupt():
    raise KeyboardInterrupt
refused = Command([sys.executable, "-c", "exit(3)"])

def variables(facts):
    if os.path.exists("mended"):
        return ok("mended")
    return Result("failure", "broken").with_remedy(Remedy("made-up", "mend it", {fields}))

runs = {{"variables": variables, "devices": lambda facts: {devices}}}
checking.CHECKS[:] = [row._replace(run=runs.get(row.id, row.run)) for row in checking.CHECKS]
"""


def fix(machine, *flags, remedy="action=mend", devices="ok('seen')", **options):
    before = MADE_UP.format(fields=remedy, devices=devices)
    return machine.cli(
        "fix", "--only=variables", "--only=devices", *flags, before=before, **options
    )


def flat(text):
    return " ".join(text.split())


class TestWhatAnApplicationReads:
    def test_licences_and_size(self, machine):
        remedy = f"action=mend, licences=[Licence('Tools', {LINK!r})], download_bytes=321_400_000"
        done = fix(machine, "--json", "--dry-run", remedy=remedy)
        [step] = done.json["steps"]
        assert step["licenses"] == [{"name": "Tools", "url": LINK}]
        assert step["download_bytes"] == 321_400_000
        assert LINK in step["summary"]
        assert LINK in done.err
        assert "321 MB" in flat(done.err)

    def test_a_step_with_neither(self, machine):
        [step] = fix(machine, "--json", "--dry-run").json["steps"]
        assert step["licenses"] == []
        assert step["download_bytes"] is None

    def test_secrets_stay_out(self, machine):
        url = "https://me:s3cret@index.example/simple?key=s3cret"
        command = f"Command([sys.executable, '-c', 'exit(1)', {url!r}], failures={{1: {url!r}}})"
        remedy = f"commands=[{command}], notes=['from {url}', 'as t0ken']"
        done = fix(machine, "--json", "--yes", remedy=remedy, GH_TOKEN="t0ken")
        assert "https://index.example/simple" in done.out
        assert "s3cret" not in done.out + done.err
        assert "t0ken" not in done.out + done.err


class TestAFallback:
    REMEDY = "commands=[refused], fallback=Remedy('made-up', 'go round it', action={})"

    def statuses(self, done):
        return [step["status"] for step in done.json["steps"]]

    def test_it_follows_a_command_that_fails(self, machine):
        done = fix(machine, "--json", "--yes", remedy=self.REMEDY.format("mend"))
        assert self.statuses(done) == ["failed", "done"]
        assert done.code == 0

    def test_it_is_tried_once(self, machine):
        done = fix(machine, "--json", "--yes", remedy=self.REMEDY.format("dict"))
        assert self.statuses(done) == ["failed", "failed"]
        assert done.code == 1

    def test_it_is_not_in_the_first_plan(self, machine):
        done = fix(machine, "--json", "--dry-run", remedy=self.REMEDY.format("mend"))
        assert self.statuses(done) == ["planned"]


class TestAGpuThatWillStillNotWork:
    WARNING = "the GPU will still not work"

    def test_the_plan_says_so_before_it_asks(self, machine):
        done = fix(machine, devices="Result('failure', 'no luck', 'reseat the card')")
        plan = flat(done.out).partition("Nothing was changed")[0]
        assert self.WARNING in plan
        assert "no luck fix: reseat the card" in plan

    @pytest.mark.parametrize(
        "devices",
        [
            "ok('seen')",
            "Result('warning', 'slow', 'wait')",
            "Result('failure', 'no luck').with_remedy(Remedy('other', 'mend that', action=mend))",
        ],
    )
    def test_not_where_it_works_or_the_plan_mends_it(self, machine, devices):
        assert self.WARNING not in flat(fix(machine, devices=devices).out)

    @pytest.mark.linux
    def test_with_no_intel_gpu(self, machine):
        with_gpus(machine, "10de")
        plan = flat(fix(machine, "--only=gpu-access", "--only=loader").out)
        assert plan.count(self.WARNING) == 1
        assert "has no Intel GPU" in plan.partition(self.WARNING)[2]


class TestARestart:
    NEW_PACKAGES = "action=mend, changes_packages=True"

    @pytest.mark.parametrize("devices", ["ok('seen')", "Result('failure', 'no luck', 'wait')"])
    def test_it_is_the_last_word_after_new_packages(self, machine, devices):
        done = fix(machine, "--yes", remedy=self.NEW_PACKAGES, devices=devices)
        assert done.out.endswith("restart the kernel\n")

    def test_not_where_no_package_has_changed(self, machine):
        failing = "commands=[refused], changes_packages=True"
        assert "restart" not in fix(machine, "--dry-run", remedy=self.NEW_PACKAGES).out
        assert "restart" not in fix(machine, "--yes", remedy=failing).out
        assert "restart" not in fix(machine, "--yes").out


def test_ctrl_c_says_what_is_in_place(machine):
    done = fix(machine, "--yes", remedy="action=interrupt")
    assert done.code == 130
    assert "stopped; this environment has no torch" in done.err
