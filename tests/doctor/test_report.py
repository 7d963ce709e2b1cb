"""What a person sees of doctor, and the choice of checks."""

import os
import re

import pytest
from support import rigs
from support.doctor import add_distribution, add_torch, doctor, quick, with_gpus
from support.driver import with_an_alchemist
from support.machine import LZ_SDK, WINDOWS
from support.terminal import activate_own_venv, run_in_terminal

import level_zero_sdk
from level_zero_sdk._doctor.checking import CHECKS
from level_zero_sdk._explain.known.table import PROBLEMS


def in_terminal(machine, *args, **options):
    return run_in_terminal(machine, "lz-sdk", *args, **options)


def labels(lines):
    """Such as `failure torch`."""
    return re.findall(r"^((?:failure|warning) +[\w-]+):", "\n".join(lines), re.MULTILINE)


@pytest.fixture
def three_faults(machine):
    """A torch without XPU support, no compiler and no driver."""
    activate_own_venv(machine)
    machine.install("1.21.1")
    with_an_alchemist(machine)
    add_torch(machine, "2.13.0+cpu", "class xpu:\n is_available = lambda: False")
    machine.add_triton()
    add_distribution(machine, "triton-xpu", "3.7.2", {"triton/backends/intel/driver.py": ""})
    add_distribution(machine, "intel-sycl-rt", "2025.3.1", {"include/sycl/sycl.hpp": "x"})


@pytest.mark.linux
@pytest.mark.usefixtures("three_faults")
class TestOnATerminal:
    def test_three_faults_fit_one_screen(self, machine):
        lines = in_terminal(machine, "doctor", NO_COLOR="1")
        assert len(lines) <= 24, "\n".join(lines)
        # A path that is longer than a line gets one to itself.
        assert [line for line in lines[2:] if len(line) >= 80 and " " in line.strip()] == []
        assert lines[2].startswith(f"level-zero-sdk {level_zero_sdk.__version__} on ")
        assert str(machine.python) in lines[0]
        assert re.fullmatch(r"torch 2.13.0\+cpu, Triton 3.7.2, .*GPU.*, no GPU driver", lines[1])
        assert sum(line.startswith("passed") for line in lines) == 1
        assert labels(lines)[:3] == ["failure  torch", "failure  compiler", "failure  loader"]
        last = " ".join(" ".join(lines[:-1]).rpartition(" next ")[2].split())
        assert last == "torch: " + quick(machine)["torch"]["fix"].replace("`", "").removesuffix(".")
        assert lines[-1].startswith("Not ready: the torch, compiler")

    def test_what_only_follows_is_no_new_failure(self, machine):
        doctor(machine).expect("spirv-utils", "failure", "Error")
        lines = in_terminal(machine, "doctor", NO_COLOR="1")
        assert "failure  spirv-utils" not in labels(lines)
        assert [line for line in lines if line.startswith("later") and "spirv-utils" in line]

    @pytest.mark.slow
    def test_color_is_used_only_on_a_terminal_that_allows_it(self, machine):
        def has_color(**variables):
            return "\x1b[31mfailure\x1b[0m" in "".join(
                in_terminal(machine, "doctor", "--quick", **variables)
            )

        assert has_color()
        assert not has_color(NO_COLOR="1")
        assert not has_color(TERM="dumb")
        assert "\x1b" not in machine.cli("doctor", "--quick").out

    @pytest.mark.parametrize("columns", [30, 55, 80])
    @pytest.mark.slow
    def test_verbose_report_keeps_words_commands_and_indentation(self, machine, columns):
        lines = in_terminal(machine, "doctor", "--quick", "-v", columns=columns, NO_COLOR="1")
        text = " ".join(" ".join(lines).split())
        for check in machine.cli("doctor", "--quick", "--json").json["checks"]:
            assert check["detail"] in text
            for command in re.findall("(?:: |, then )`(.*?)`", check["fix"] or ""):
                assert command in [line.strip() for line in lines]
        text_column = lines[4].index(CHECKS[0].id) + max(len(check.id) for check in CHECKS) + 1
        checks = lines[4 : lines.index("", 4)]
        continued = [line for line in checks if line.startswith(" ")]
        assert [line for line in continued if line[:text_column].strip()] == []


@pytest.mark.portable
def test_verbose_shows_every_check_and_nothing_is_downloaded(machine, mirror):
    mirror.publish("1.21.1")
    machine.add_triton()
    done = machine.cli("doctor", "-v")
    shown = re.findall(r"^(?:ok|warning|failure|skipped) +(\S+)", done.out, re.MULTILINE)
    assert shown == [check.id for check in CHECKS]
    assert done.code == 1, done.err
    assert mirror.requests == []
    assert not machine.cache.exists()


@pytest.mark.portable
def test_verdict_does_not_claim_what_was_not_checked(machine):
    machine.install("1.21.1")
    done = machine.cli("doctor", "--only", "sdk")
    assert done.code == 0, done.err
    assert (
        done.out.splitlines()[-1] == "No check failed, but torch.compile was not tested on a GPU."
    )


@pytest.mark.windows
def test_no_linux_advice_on_windows(machine):
    fixes = " ".join(check["fix"] or "" for check in doctor(machine).values())
    assert "Download Center" in fixes
    assert not re.search(r"\b(apt|sudo|export)\b|/dev/", fixes)


class TestChoice:
    def run(self, machine, *flags):
        report = doctor(machine, "--quick", *flags)
        return {name for name, check in report.items() if "left out" not in str(check)}

    def test_ids_and_groups_select_checks(self, machine):
        assert self.run(machine, "--only", "torch", "--only", "loader") == {"torch", "loader"}
        assert self.run(machine, "--only", "wheels", "--skip", "torch") == {
            "add-ons",
            "triton",
            "msvc-runtime",
        }
        gpu = {check.id for check in CHECKS if check.group == "gpu"}
        assert self.run(machine, "--skip", "gpu") == {check.id for check in CHECKS} - gpu

    def test_a_problems_id_names_its_checks(self, machine):
        assert self.run(machine, "--only=sdk-missing") == {"sdk", "sdk-integrity"}
        every_problem = [f"--skip={problem.id}" for problem in PROBLEMS]
        assert self.run(machine, "--only=variables", *every_problem) == {"variables"}
        found = {name for check in CHECKS for name in check.finds}
        assert found <= {problem.id for problem in PROBLEMS}
        machine.cli("doctor", "--only=forked-process").refused("No check looks for", code=2)

    def test_mistyped_name_gets_a_suggestion(self, machine):
        machine.cli("doctor", "--skip", "whels").refused("Did you mean 'wheels'?", code=2)


def test_every_command_of_ours_has_its_path_where_the_environment_is_not_activated(machine):
    machine.env.update(PATH="", LZ_SDK_OFFLINE="1")
    machine.add_triton()
    texts = [
        machine.cli("doctor", "--quick", "--json").out,
        machine.cli("path").err,
        machine.cli("explain", stdin=b"version 'LIBUR_LOADER_0.11' not found").out,
        machine.cli("explain").err,
        machine.import_triton().err,
        machine.py("import level_zero_sdk as lz; lz.ensure()").err.rpartition("Error:")[2],
    ]
    for text in texts:
        assert "lz-sdk " in text
        assert not re.search(r"(`|(?m:^) +)lz-sdk ", text)


def test_what_was_left_out_has_no_advice(machine):
    done = machine.cli("doctor", "--quick", "-v", "--only", "settings")
    assert "fix:" not in done.out


class TestTheFirstReport:
    """With no torch, no SDK, no compiler, and an environment that is not activated."""

    def lines(self, machine):
        return machine.cli("doctor", PATH="", LZ_SDK_COMPILER=None).out.splitlines()

    @pytest.mark.portable
    def test_it_fits_one_screen_with_the_programs_path_once(self, machine):
        lines = self.lines(machine)
        assert len(lines) <= 24, "\n".join(lines)
        assert sum(str(LZ_SDK.with_suffix("")) in line for line in lines) == 1, "\n".join(lines)

    @pytest.mark.linux
    def test_it_fits_one_screen_with_an_intel_gpu(self, machine):
        with_an_alchemist(machine)
        pins = machine.own_copy() / "_gpu_runtime/packages.json"
        pins.write_text(pins.read_text().replace('"2.38"', '"2.17"'))
        machine.use_system_programs()
        lines = machine.cli("doctor", PATH="/usr/bin").out.splitlines()
        assert len(lines) <= 24, "\n".join(lines)
        assert sum(str(LZ_SDK) in line for line in lines) == 1, "\n".join(lines)

    @pytest.mark.linux
    def test_no_intel_gpu_is_the_one_finding(self, machine):
        with_gpus(machine, "10de")
        assert labels(self.lines(machine)) == ["failure  gpu-access"]
        assert "failure  compiler" in labels(machine.cli("doctor", "--skip=gpu").out.splitlines())


class TestHowAdviceStartsUs:
    def advised(self, machine, *start):
        """The command that a report advises, which must then work."""
        done = machine.run(*start, "doctor", "--quick", "--json", "--only=sdk")
        [fix] = [check["fix"] for check in done.json["checks"] if check["id"] == "sdk"]
        command = fix.split("`")[1]
        (machine.folder / "advice.cmd").write_text(f"{command} --only=sdk --dry-run")
        shell = [os.environ["COMSPEC"], "/c"] if WINDOWS else ["/bin/sh"]
        assert "sdk-missing" in machine.run(*shell, "advice.cmd").out
        return command

    @pytest.mark.portable
    def test_s_flag_is_kept(self, machine):
        command = self.advised(machine, machine.python, "-s", "-m", "level_zero_sdk")
        assert command.endswith(" -s -m level_zero_sdk fix")

    @pytest.mark.portable
    def test_plain_name_is_used_if_it_is_on_path(self, machine):
        assert self.advised(machine, LZ_SDK) == "lz-sdk fix"

    @pytest.mark.linux
    def test_launcher_is_not_used_after_its_folder_has_moved(self, machine, distributions):
        python = rigs.new_venv(machine.folder / "portable")
        rigs.uv(python, "install", distributions["wheel"])
        moved = python.parents[1].rename(machine.folder / "moved")
        machine.env.update(PATH=moved / "bin", COVERAGE_PROCESS_START=None)
        command = self.advised(machine, moved / "bin/python", "-m", "level_zero_sdk")
        assert command == f"{moved}/bin/python -m level_zero_sdk fix"


@pytest.mark.portable
@pytest.mark.parametrize("flags", [["doctor", "--quick"], ["fix", "--json", "--dry-run"]])
def test_command_outside_the_pipes_code_page_can_be_pasted(machine, flags):
    """`doctor` prints its advice on stdout, and `fix --json` prints on stderr."""
    before = """
        from level_zero_sdk._advice import advise
        from level_zero_sdk._doctor import checking, facts

        advice = advise("Remove it", ["del", "\\u5f20.dll"])
        step = facts.Step("made-up", "Remove it", skip_advice=advice)
        result = facts.Result("failure", "It is broken.").with_step(step)
        checking.CHECKS[0] = checking.CHECKS[0]._replace(run=lambda _: result)
    """
    # On Windows, a pipe has the legacy code page anyway.
    encoding = None if WINDOWS else "cp1252"
    done = machine.cli(*flags, "--only=msvc-runtime", before=before, PYTHONIOENCODING=encoding)
    assert re.search("del '?张.dll", done.err if "--json" in flags else done.out)
