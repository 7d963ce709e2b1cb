"""How `fix` plans, asks and reports, on checks and steps that the tests make up."""

import pytest
from support.doctor import with_gpus

LINK = "https://terms.example/fwlink/?LinkId=21"
# The check `variables` fails until the file `fixed` exists, and `devices` gives what it is told.
MADE_UP = """
import os, sys
from level_zero_sdk._advice import advise
from level_zero_sdk._doctor import checking
from level_zero_sdk._doctor.facts import Command, Step, Result, ok
from level_zero_sdk._results import License

def repair():
    open("fixed", "w").close()
def interrupt():
    raise KeyboardInterrupt
refused = Command([sys.executable, "-c", "exit(3)"])

def variables(facts):
    if os.path.exists("fixed"):
        return ok("fixed")
    return Result("failure", "It is broken.").with_step(Step("made-up", "Repair it", {fields}))

runs = {{"variables": variables, "devices": lambda facts: {devices}}}
checking.CHECKS[:] = [row._replace(run=runs.get(row.id, row.run)) for row in checking.CHECKS]
"""


def fix(machine, *flags, step="action=repair", devices="ok('seen')", **options):
    before = MADE_UP.format(fields=step, devices=devices)
    return machine.cli(
        "fix", "--only=variables", "--only=devices", *flags, before=before, **options
    )


def flat(text):
    return " ".join(text.split())


class TestWhatAnApplicationReads:
    def test_step_has_its_licenses_and_size(self, machine):
        step = f"action=repair, licenses=[License('Tools', {LINK!r})], download_bytes=321_400_000"
        done = fix(machine, "--json", "--dry-run", step=step)
        [step] = done.json["steps"]
        assert step["licenses"] == [{"name": "Tools", "url": LINK}]
        assert step["download_bytes"] == 321_400_000
        assert LINK in step["summary"]
        assert LINK in done.err
        assert "321 MB" in flat(done.err)

    def test_step_without_licenses_or_size_has_empty_fields(self, machine):
        [step] = fix(machine, "--json", "--dry-run").json["steps"]
        assert step["licenses"] == []
        assert step["download_bytes"] is None

    def test_secrets_stay_out(self, machine):
        url = "https://me:s3cret@index.example/simple?key=s3cret"
        command = (
            f"Command([sys.executable, '-c', 'exit(1)', {url!r}], failures={{1: advise({url!r})}})"
        )
        step = f"commands=[{command}], notes=['from {url}', 'as t0ken']"
        done = fix(machine, "--json", "--yes", step=step, GH_TOKEN="t0ken")
        assert "https://index.example/simple" in done.out
        assert "s3cret" not in done.out + done.err
        assert "t0ken" not in done.out + done.err


class TestAFallback:
    STEP = "commands=[refused], fallback=Step('made-up', 'Work around it', action={})"

    def statuses(self, done):
        return [step["status"] for step in done.json["steps"]]

    def test_it_follows_a_command_that_fails(self, machine):
        done = fix(machine, "--json", "--yes", step=self.STEP.format("repair"))
        assert self.statuses(done) == ["failed", "done"]
        assert done.code == 0

    def test_it_is_tried_once(self, machine):
        done = fix(machine, "--json", "--yes", step=self.STEP.format("dict"))
        assert self.statuses(done) == ["failed", "failed"]
        assert done.code == 1

    def test_it_is_not_in_the_first_plan(self, machine):
        done = fix(machine, "--json", "--dry-run", step=self.STEP.format("repair"))
        assert self.statuses(done) == ["planned"]


class TestAGpuThatWillStillNotWork:
    WARNING = "The GPU will still not work"

    def test_the_plan_says_so_before_it_asks(self, machine):
        done = fix(machine, devices="Result('failure', 'No luck.', advise('Reseat the card'))")
        plan = flat(done.out).partition("Nothing was changed")[0]
        assert self.WARNING in plan
        assert "No luck. fix: Reseat the card." in plan

    @pytest.mark.parametrize(
        "devices",
        [
            "ok('seen')",
            "Result('warning', 'slow', advise('Wait'))",
            "Result('failure', 'No luck.').with_step(Step('other', 'Repair that', action=repair))",
        ],
    )
    def test_no_warning_if_the_gpu_works_or_the_plan_fixes_it(self, machine, devices):
        assert self.WARNING not in flat(fix(machine, devices=devices).out)

    @pytest.mark.linux
    def test_missing_intel_gpu_gives_one_warning(self, machine):
        with_gpus(machine, "10de")
        plan = flat(fix(machine, "--only=gpu-access", "--only=loader").out)
        assert plan.count(self.WARNING) == 1
        assert "has no Intel GPU" in plan.partition(self.WARNING)[2]


class TestARestart:
    NEW_PACKAGES = "action=repair, changes_packages=True"

    @pytest.mark.parametrize(
        "devices", ["ok('seen')", "Result('failure', 'No luck.', advise('Wait'))"]
    )
    def test_restart_is_the_last_advice_after_new_packages(self, machine, devices):
        done = fix(machine, "--yes", step=self.NEW_PACKAGES, devices=devices)
        assert done.out.splitlines()[-2].endswith("restart the kernel.")

    def test_no_restart_is_advised_if_no_package_changed(self, machine):
        failing = "commands=[refused], changes_packages=True"
        assert "Restart" not in fix(machine, "--dry-run", step=self.NEW_PACKAGES).out
        assert "Restart" not in fix(machine, "--yes", step=failing).out
        assert "Restart" not in fix(machine, "--yes").out


def test_ctrl_c_says_what_is_in_place(machine):
    done = fix(machine, "--yes", step="action=interrupt")
    assert done.code == 130
    assert "Stopped. This environment has no torch" in done.err
