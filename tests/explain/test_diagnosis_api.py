"""`doctor()` and `explain()`, from other programs: frozen ones too."""

import json
import sys

import pytest
from support import rigs
from support.logs import FAILURES
from support.zips import release_in, write_tree

import level_zero_sdk

APPLICATION = """
import json, sys
with open("starts", "a") as starts:
    starts.write("x")
import level_zero_sdk as lz
root = lz.activate().root
checks = {check.id: check._asdict() for check in lz.doctor()}
print(json.dumps([str(root), checks, [finding.id for finding in lz.explain(sys.argv[1])]]))
"""


@pytest.mark.portable
def test_doctor_gives_what_the_command_gives_and_prints_nothing(machine):
    machine.add_triton()
    code = """
        import json, level_zero_sdk as lz
        checks = lz.doctor(quick=True, skip=["wheels"])
        assert all(type(check) is lz.Check for check in checks)
        print(json.dumps([check._asdict() for check in checks]))
    """
    done = machine.py(code, LZ_SDK_OFFLINE="maybe")
    command = machine.cli("doctor", "--quick", "--json", "--skip=wheels", LZ_SDK_OFFLINE="maybe")
    assert done.json == command.json["checks"]
    assert done.err == ""


def test_explain_takes_text_and_bytes(capfd):
    log = FAILURES["sdk-missing"][0]
    for form in (log, log.encode(), log.encode("utf-16"), f"\udcff\n{log}"):
        [finding] = level_zero_sdk.explain(form)
        assert isinstance(finding, level_zero_sdk.Finding)
        assert finding.id == "sdk-missing"
        assert finding.evidence == log
    assert capfd.readouterr() == ("", "")


def test_bad_argument_raises_an_error_with_the_fix(tmp_path):
    with pytest.raises(level_zero_sdk.SdkError, match="read_bytes"):
        level_zero_sdk.explain(tmp_path / "a.log")
    with pytest.raises(level_zero_sdk.SdkError, match="Did you mean 'wheels'"):
        level_zero_sdk.doctor(only="whels")


@pytest.mark.linux
def test_api_works_in_a_plain_pyinstaller_build(machine, mirror):
    write_tree(machine.folder, {"app.py": APPLICATION})
    scratch = {"PYINSTALLER_CONFIG_DIR": str(machine.folder / "pyinstaller")}
    rigs.tool(sys.executable, "-m", "PyInstaller", "app.py", cwd=machine.folder, env=scratch)
    mirror.publish("1.21.1")
    machine.set_loader("1.21.1")
    machine.use_system_programs()
    done = machine.run("dist/app/app", FAILURES["no-device"][0], COVERAGE_PROCESS_START=None)
    assert done.code == 0, done.err
    assert "Traceback" not in done.err, done.err
    root, checks, causes = json.loads(done.out)
    assert release_in(machine.folder / root) == "1.21.1"
    assert causes == ["no-device"]
    assert [check for check in checks.values() if "itself failed" in check["detail"]] == []
    assert checks["sdk"]["status"] == "ok"
    assert checks["devices"]["status"] == "skipped"
    assert "frozen" in checks["devices"]["detail"]
    assert (machine.folder / "starts").read_text() == "x"
