"""The package as a user gets it: in a new environment, away from the checkout, with no extras."""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from scenes import assert_whole

ROOT = Path(__file__).parents[1]


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_each_method_makes_a_twin(tmp_path, source):
    def run(*command, status=0):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", with_pip=True)
    run(tmp_path / "env/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)
    kinetwin = tmp_path / "env/bin/kinetwin"

    assert "Found 4 joints; the truth has 4" in run(kinetwin, "demo").stdout
    compiled = {path: path.stat().st_mtime for path in (tmp_path / "env").rglob("*.nbi")}
    run(kinetwin, "scan", "kinetwin-demo/state0", "kinetwin-demo/state1", "--fast", "-o", "scan")
    assert compiled and compiled == {path: path.stat().st_mtime for path in (tmp_path / "env").rglob("*.nbi")}
    for method, option in ("video", "--frames=30"), ("photos", "--photos=4"):
        run(kinetwin, "synth", "laptop", option, "--size=240", "-o", f"{method}-input")
        run(kinetwin, method, f"{method}-input/{method}", "-o", method)
    for method in "scan", "video", "photos":
        assert_whole(tmp_path / method)

    run(*shlex.split(run(kinetwin, "check", "scan", status=2).stderr.partition("Run: ")[2]))
    run(kinetwin, "check", "scan")
