"""The known problems are recognized in logs, however they were saved, and nothing else is."""

import random
import re
import textwrap

import pytest
from support import add_on_logs, logs, rigs
from support.logs import BUILD, CUDA, FAILURES, FRAME, HEALTHY, NOT_ON_THE_INDEX, WRAPPER, XPU

from level_zero_sdk import _settings, explain
from level_zero_sdk._advice import local
from level_zero_sdk._advice.render import render_inline
from level_zero_sdk._explain import blocks, diagnosis
from level_zero_sdk._explain.contexts import NEW_HELPER
from level_zero_sdk._explain.known import ze_results
from level_zero_sdk._explain.known.table import PROBLEMS
from level_zero_sdk._explain.reader import Squashed


@pytest.fixture(autouse=True)
def _no_apt_to_ask(monkeypatch):
    monkeypatch.setenv("PATH", "")


def ids(log):
    return [finding.id for finding in explain(log)]


def cut(text, width):
    return re.sub(f"(.{{{width}}})", "\\1\n", text)


def prefixed(text, prefix):
    return "".join(prefix + line for line in cut(text, 37).splitlines(keepends=True))


SAVED = {
    "plain": lambda text: text.encode(),
    "crlf with a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: cut(text, 79).replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: (
        text.encode("ascii", "ignore").decode().encode("utf-16-be")
    ),
    "appended by powershell": lambda text: (
        b"started\n" + text.encode("ascii", "ignore").decode().encode("utf-16")
    ),
    "appended by cmd": lambda text: "started\r\n".encode("utf-16") + (text + " " * 60).encode(),
    "gbk": lambda text: text.encode("gbk", "replace"),
    "cp932": lambda text: text.encode("cp932", "replace"),
    "cp1252": lambda text: text.encode("cp1252", "replace"),
    "web page": lambda text: text.replace(" ", "\u00a0").encode(),
    "colors": lambda text: text.replace(" ", "\x1b[0m \x1b[1;31m\x1b[K").encode(),
    "cut at 13": lambda text: cut(text, 13).encode(),
    "wrapped at words": lambda text: textwrap.fill(text, 30, subsequent_indent="   ").encode(),
    "doubled backslashes": lambda text: text.replace("\\", "\\\\").replace("'", "\\'").encode(),
    "github": lambda text: prefixed(text, "2026-12-25T10:00:00.1234567Z ").encode(),
    "gh run view": lambda text: prefixed(text, "job\tstep one\t2026-12-25T10:00:00.1Z ").encode(),
    "docker": lambda text: prefixed(text, "#12 3.456 ").encode(),
    "torchrun": lambda text: prefixed(
        text, "[rank0]:E1225 10:00:00.123000 77 a/b.py:9] [0/0] "
    ).encode(),
}
LOGGERS = [
    "ERROR [worker.py:212] ",
    "(EngineCore_DP0 pid=4123) ERROR 12-25 10:00:00 [core.py:700] ",
    "2026-12-25 10:00:00,123 - app.server - ERROR - ",
    "2026-12-25 10:00:00.123 | ERROR    | app.main:run:12 - ",
    "INFO:root:",
    "ERROR ",
    "Dec 25 10:00:00 host trainer[4123]: ",
    "[1,0]<stderr>:",
    "[pod/trainer-7d9/main] ",
]


@pytest.mark.parametrize("cause", PROBLEMS, ids=lambda cause: cause.id)
def test_each_problem_is_recognized_however_the_log_was_saved(cause):
    for log in FAILURES[cause.id]:
        for how, save in SAVED.items():
            assert ids(save(f"starting\n{log}\n"))[:1] == [cause.id], (how, log)


def test_every_sign_has_a_sample():
    for cause in PROBLEMS:
        samples = [Squashed(log.encode()) for log in FAILURES[cause.id]]
        for sign in cause.signs:
            if NEW_HELPER in sign.given:  # No log can say so: see the test of a new helper.
                continue
            assert any(sample.search(sign) for sample in samples), sign


@pytest.mark.parametrize("log", HEALTHY, ids=range(len(HEALTHY)))
def test_log_of_a_successful_run_gives_no_finding(log):
    assert [how for how, save in SAVED.items() if ids(save(log))] == []


def healthy_line(rng):
    code = rng.choice(list(ze_results.NAMES))
    metric = rng.choice(["loss", "recall", "error", "error rate", "status", "result", "lr"])
    return rng.choice(
        [
            f"step {rng.randrange(10**6)} on xpu:0 {metric} 0.{code:x}",
            f"{metric}: {rng.randrange(10)}.{code}, {metric}={rng.random():.8f}",
            f"<function f at {code:#x}> <Tensor at {code:#x}{rng.randrange(16**4):04x}>",
            f"processed {code} tokens in {rng.random() * 100:.2f} s",
            f"commit {code:x}{rng.getrandbits(128):x} d8021 c1034 lnk1112",
            f"  Downloading triton_xpu-3.{rng.randrange(9)}.0-cp312-win_amd64.whl (1{code} B)",
            "Requirement already satisfied: intel-sycl-rt in /v/lib/python3.12/site-packages",
            "g++ main.cpp -I/sdk/include/level_zero -lze_loader -lsycl -o spirv_utils.so",
            "[level_zero:gpu] Intel(R) Arc(TM) A770 Graphics",
            CUDA.strip(),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_harmless_lines_give_no_finding_and_hide_no_error(seed):
    rng = random.Random(seed)
    for _ in range(10):
        lines = [healthy_line(rng) for _ in range(60)]
        save = rng.choice(list(SAVED.values()))
        assert explain(save("\n".join(lines))) == []
        cause = rng.choice(["sdk-missing", "loader-link", "loader-old", "driver-kernel"])
        lines.insert(rng.randrange(60), FAILURES[cause][0])
        assert ids(save("\n".join(lines))) == [cause]


@pytest.mark.parametrize("shift", range(4))
def test_progress_bars_do_not_make_utf_8_another_encoding(shift):
    line = "é/main.cpp:1:10: fatal error: ‘level_zero/ze_api.h’ file not found"
    log = "x" * shift + f" 50%|{'█' * 500}| 5/10\r" * 40 + f"\n{line}"
    assert [finding.evidence for finding in explain(log.encode())] == [line]


def test_a_cause_is_found_wherever_its_keyword_repeats():
    harmless = "built against ze_api.h\n"
    for count in range(0, 2400, 31):
        assert ids(harmless * count + FAILURES["sdk-missing"][0]) == ["sdk-missing"], count


def test_a_helper_that_was_just_built_is_not_called_stale():
    for log, cause in zip(
        FAILURES["stale-cache"][1:], ["helper-load", "oneapi-clash"], strict=True
    ):
        findings = diagnosis.diagnose_helper(log.encode(), is_new=True)
        assert [finding.id for finding in findings] == [cause]


def test_weak_sign_is_ignored_when_another_problem_is_certain():
    log = f"{FAILURES['loader-missing'][0]}\n{FAILURES['triton-inactive'][0]}"
    assert ids(log) == ["loader-missing"]


def test_log_that_mentions_intel_and_another_vendor_is_diagnosed():
    assert ids(XPU + CUDA + FAILURES["no-compiler"][0]) == ["no-compiler"]


def test_the_fix_is_for_the_logs_system():
    error = FAILURES["no-compiler"][0]
    [on_windows], [on_linux] = explain(FRAME + error), explain(BUILD + error)
    assert "MSVC" in on_windows.fix
    assert "g++" not in on_windows.fix
    assert "MSVC" not in on_linux.fix
    assert "g++" in on_linux.fix


def list_advice(problem):
    sources = (problem, *problem.signs)
    return [
        advice
        for each in sources
        for advice in (each.advice, each.advice_without_package)
        if advice
    ]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.id)
def test_every_summary_is_a_sentence(problem):
    for summary in filter(None, [problem.summary, *(sign.summary for sign in problem.signs)]):
        assert re.fullmatch(r"([A-Z]|pyzes|oneCCL|oneDNN|ocloc|bitsandbytes)[^:;]*\.", summary)


@pytest.mark.parametrize("frozen", [False, True], ids=["python", "application"])
@pytest.mark.parametrize("windows", [False, True], ids=["linux", "windows"])
def test_every_reader_gets_advice_that_they_can_follow(monkeypatch, windows, frozen):
    monkeypatch.setattr(local, "FROZEN", frozen)
    for problem in PROBLEMS:
        for advice in list_advice(problem):
            fix = render_inline(advice, windows=windows, for_docs=True)
            assert fix, problem.id
            assert not (frozen and re.search("lz-sdk |pip |conda |torch requires", fix)), fix


def test_no_placeholder_is_left_in_a_finding():
    for samples in FAILURES.values():
        for finding in explain("\n".join(samples)):
            assert "{value}" not in finding.summary + finding.fix


def test_our_note_in_a_log_adds_no_other_problem():
    for samples in FAILURES.values():
        findings = explain(samples[0])
        note = f"level-zero-sdk: {findings[0].summary}\nfix: {findings[0].fix}"
        assert ids(f"{samples[0]}\n{note}") == [finding.id for finding in findings]


def test_shell_syntax_in_a_command_is_not_quoted():
    stale = FAILURES["stale-cache"][1]
    assert "`rm -rf ~/.triton/cache /tmp/torchinductor_$(whoami)`" in explain(BUILD + stale)[0].fix
    assert r"`reg add HKLM\SYSTEM" in explain(FAILURES["long-path"][0])[0].fix


def test_own_helper_error_does_not_advise_installing_this_package(monkeypatch):
    log = FAILURES["sdk-missing"][0].encode()
    [own] = diagnosis.diagnose_helper(log, is_new=True)
    assert "has level-zero-sdk" not in own.to_finding().fix
    assert "has level-zero-sdk" in explain(log)[0].fix
    monkeypatch.setattr(local, "callers_command", ["lz-sdk"])  # As with `--python`.
    [other_python] = diagnosis.diagnose_child(log)
    assert "has level-zero-sdk" in other_python.to_finding().fix


def test_diagnosing_a_helper_loads_only_the_problems_of_a_helper(machine):
    code = """
        import sys
        from level_zero_sdk._explain.diagnosis import diagnose_helper
        [found] = diagnose_helper(b"Failed to find C compiler", is_new=True)
        print(found.id, *sorted(name.split(".")[-1] for name in sys.modules if ".known." in name))
    """
    assert machine.py(code).out == "no-compiler build loading patterns\n"


def test_problems_of_a_helper_are_in_the_order_of_the_table():
    helper_ids = [problem.id for problem in diagnosis.HELPER_PROBLEMS]
    assert helper_ids == [problem.id for problem in PROBLEMS if problem.id in helper_ids]


@pytest.mark.parametrize(
    ("name", "value"),
    [("OFFLINE", "maybe"), ("VERSION", "new"), ("MIRROR", "ftp://a"), ("TORCH_INDEX", "http://[")],
)
def test_our_own_message_about_an_invalid_setting_is_recognized(name, value):
    [error] = _settings.list_errors({f"LZ_SDK_{name}": value})
    assert ids(str(error)) == ["bad-setting"]


@pytest.mark.parametrize("cause", PROBLEMS, ids=lambda cause: cause.id)
def test_windows_users_get_no_linux_commands(cause):
    for advice in list_advice(cause):
        fix = render_inline(advice, windows=True)
        is_linux_only = cause.id in ("cxx-runtime", "forked-process") or "/dev/" in fix
        is_linux_only |= "usermod" in fix and advice != cause.advice
        assert is_linux_only or not re.search(r"\b(apt|sudo|export|rm)\b|`source", fix), fix


def test_the_root_cause_comes_first():
    first = {name: samples[0] for name, samples in FAILURES.items()}
    log = "\n".join([first["helper-load"], FRAME + WRAPPER, first["loader-missing"]])
    assert ids(log) == ["loader-missing", "helper-load"]


def test_every_result_code_is_named():
    for code, name in ze_results.NAMES.items():
        findings = explain(f"RuntimeError: Triton Error [ZE]: {code:#x}\n")
        is_named = [f"{name} ({code:#x})" in finding.summary for finding in findings]
        assert is_named == [True] * bool(code)
        if "ERROR" in name:
            assert f"({code:#x})" in explain(f"RuntimeError: {name}")[0].summary


@pytest.mark.linux
def test_the_codes_agree_with_a_real_header():
    header = rigs.real_sdk_files()["include/level_zero/ze_api.h"].decode()
    found = re.findall(r"(ZE_RESULT_(?!FORCE)\w+) = (\w+)", header)
    assert len(found) > 30
    assert {int(value, 0): name for name, value in found}.items() <= ze_results.NAMES.items()


def test_the_evidence_is_the_line_without_control_characters():
    line = FAILURES["sdk-missing"][0]
    assert explain(f"before\r\n{cut(line, 45)}\r\nafter")[0].evidence == line
    noisy = f"\x1b]0;title\x07\x1bc\x08\x9b\u202e https://me:pw@host {line}"
    [finding] = explain(noisy)
    assert finding.evidence.isprintable()
    assert finding.evidence.endswith(f"https://host {line}")
    [finding] = explain("x" * 5000 + f" {line} " + "y" * 5000)
    assert line in finding.evidence
    assert len(finding.evidence) < 320


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_match_across_two_blocks_is_found(encoding):
    line = FAILURES["sdk-missing"][0]
    length = blocks.SIZE // len("x".encode(encoding.replace("16", "16-le"))) - 40
    assert ids(("x" * length + line).encode(encoding)) == ["sdk-missing"]


@pytest.mark.linux
@pytest.mark.parametrize(
    ("filler", "megabytes"),
    [(b"step 1 loss 0.25\n", 70), (b"Command '['cl', ", 5)],
    ids=["lines", "one line"],
)
@pytest.mark.slow
def test_large_log_is_read_with_little_memory(machine, filler, megabytes):
    """The log passes through a process that may not grow to that size."""
    limit = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (60 << 20, 60 << 20))"
    log = filler * ((megabytes << 20) // len(filler)) + FAILURES["stale-cache"][0].encode()
    assert machine.cli("explain", before=limit, stdin=log).out.startswith("stale-cache:")


@pytest.mark.portable
def test_command_prints_the_findings_and_exits_with_1_if_there_are_none(machine):
    log = FAILURES["driver-kernel"][0]
    (machine.folder / "a.log").write_text(log, "utf-16")
    [cause] = machine.cli("explain", "a.log", "--json").json["causes"]
    assert cause["id"] == "driver-kernel"
    assert cause["evidence"] == log
    done = machine.cli("explain", stdin=log.encode())
    assert done.code == 0, done.err
    heading, evidence, *fix = done.out.splitlines()
    assert heading == f"driver-kernel: {cause['summary']}"
    assert evidence == f"  evidence: {log}"
    # The same advice, with each command on its own line instead of in backticks.
    assert " ".join(map(str.strip, fix)) == "fix: " + re.sub(r"`(.*?)`\.", r"\1", cause["fix"])
    assert machine.cli("explain", stdin=b"all is well")[:2] == (1, "")
    done = machine.cli("explain", "--json")
    assert done.code == 1, done.err
    assert done.json == {"causes": []}
    machine.cli("explain", "gone.log").refused("Cannot read gone.log")


def test_the_evidence_is_the_message_and_not_the_statement_that_raised_it():
    statement = '    raise RuntimeError("Failed to find C compiler.")\n'
    message = "RuntimeError: Failed to find C compiler."
    for log, evidence in ((statement + message, message), (statement, statement.strip())):
        assert [finding.evidence for finding in explain(log)] == [evidence]


def test_no_part_of_a_password_shows_wherever_a_long_line_is_cut():
    url = f"https://user:{'Zq' * 40}@proxy.example/simple"
    message = "RuntimeError: Failed to find C compiler."
    for distance in range(1, 1200, 7):
        gap = " " + "x" * distance + " "
        for line in (url + gap + message, message + gap + url):
            [finding] = explain(f"starting\n{line}\n")
            assert "Zq" not in finding.evidence, distance


def test_setvars_is_not_advised_for_a_python_package_that_lacks_its_sycl_runtime():
    [finding] = explain(add_on_logs.OLD_SYCL)
    assert finding.id == "addon-mismatch"
    assert "setvars" not in finding.fix


def test_winerror_1114_is_reported_only_as_the_msvc_runtime():
    assert ids(FAILURES["msvc-runtime"][0]) == ["msvc-runtime"]


def test_memory_that_cannot_be_shared_gets_no_advice_about_kernels():
    for log in FAILURES["gpu-sharing"]:
        assert ids(log) == ["gpu-sharing"]


def test_prebuild_is_not_advised_when_inductor_needs_the_compiler():
    triton, _, *inductor = FAILURES["no-compiler"]
    assert "prebuild" in explain(BUILD + triton)[0].fix
    for log in inductor:
        assert "prebuild" not in explain(f"{triton}\n{log}")[0].fix


def test_a_device_count_of_zero_does_not_prove_that_a_driver_is_missing():
    for system in (FRAME, BUILD):
        [finding] = explain(f"{system}UserWarning: XPU device count is zero!")
        assert "whether this machine has an Intel GPU" in finding.fix


@pytest.mark.parametrize("prefix", LOGGERS)
def test_a_loggers_prefix_hides_nothing_and_invents_nothing(prefix):
    for cause, samples in FAILURES.items():
        log = prefixed(f"starting\n{samples[0]}\n", prefix)
        for ending in ("\n", "\r\n", "\r"):
            assert ids(log.replace("\n", ending))[:1] == [cause]
    for log in HEALTHY:
        assert ids(prefixed(log, prefix)) == [], log


def test_xpu_index_is_advised_only_if_the_installer_did_not_use_it():
    for log in NOT_ON_THE_INDEX:
        wheel = "https://download.pytorch.org/whl/xpu/torch-2.11.0%2Bxpu-cp312-cp312-win_amd64.whl"
        [finding] = explain(f"Collecting torch@ {wheel}\n{log}")
        assert "--extra-index-url https://download.pytorch.org/whl/xpu" in finding.fix
        [finding] = explain(f"Looking in indexes: https://download.pytorch.org/whl/xpu\n{log}")
        assert "--extra-index-url" not in finding.fix


def test_where_a_log_allows_several_causes_the_fix_is_doctor():
    for cause in ("opencl-missing", "device-crash"):
        for log in FAILURES[cause]:
            if "PersistentDeviceCodeCache" in log:  # That one does say.
                continue
            [finding] = explain(log)
            assert "does not say" in finding.summary
            assert "lz-sdk doctor" in finding.fix


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        (XPU + add_on_logs.ldd(add_on_logs.LIBRARY, 8), "the release of fastnorm"),
        (
            XPU + add_on_logs.wrapped("a.integrations.deepspeed", "No module named 'triton.ops'"),
            "a release of deepspeed",
        ),
        (XPU + logs.NO_LANGUAGE, "lz-sdk fix"),
        (logs.NO_PIDFD + "^C", "--cap-add SYS_PTRACE"),
        (f"RuntimeError: Error in dlopen: {logs.NO_LINK}", "Install level-zero-sdk"),
        (f"/tmp/a.spv\n{logs.OLD_OCLOC}", "Install level-zero-sdk"),
        (logs.WINERROR_127, r"Library\bin"),
        (f"{XPU}Permission denied: '/dev/dri/renderD128'", "--group-add $(stat -c %g /dev/dri/"),
    ],
    ids=lambda text: text[-20:],
)
def test_advice_fits_the_details_of_the_log(log, advice):
    [finding] = explain(log)
    assert advice in finding.fix


def test_new_environment_is_not_advised_for_winerror_127():
    [finding] = explain(logs.WINERROR_127)
    assert "new environment" not in finding.fix


def test_a_missing_loader_also_explains_its_missing_link():
    assert ids(f"OSError: {logs.NO_LINK}\n{FAILURES['loader-missing'][0]}") == ["loader-missing"]


def test_a_handled_error_does_not_hide_the_same_error_when_it_is_fatal():
    error = f"ImportError: {add_on_logs.NO_BACKEND_NAME}"
    [finding] = explain(f"WARNING: no tuner: {error}\nrms_norm FAILED {error}\n")
    assert finding.evidence == f"rms_norm FAILED {error}"


@pytest.mark.parametrize("prefix", ["WARNING ", "2026-12-25 10:00:00 - app - DEBUG - "])
def test_a_handled_error_stays_harmless_when_it_repeats_over_several_blocks(prefix):
    line = f"{prefix}ImportError: {add_on_logs.NO_BACKEND_NAME} ({add_on_logs.LIBRARY})\n"
    for shift in range(0, len(line), 40):
        assert ids("x" * shift + "\n" + line * (blocks.SIZE // len(line) + 9)) == []
