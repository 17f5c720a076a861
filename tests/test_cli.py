import logging
import re
import shlex
import signal
import subprocess
import sys
from importlib import import_module

import pytest

import kinetwin
from kinetwin import load_twin
from kinetwin.cli import main
from kinetwin.errors import InputError, needs_extra
from kinetwin.progress import counted


def test_scan_reports_progress_then_a_table(small_scans, tmp_path, capsys):
    states = [str(small_scans / "state0"), str(small_scans / "state1")]
    assert main(["scan", *states, "-o", str(tmp_path / "twin"), "--seed", "4", "--fast"]) == 0
    output = capsys.readouterr()
    assert re.search(r"joint_1 +revolute +base", output.out)
    assert "Fitting joints" in output.err
    assert load_twin(tmp_path / "twin").settings["seed"] == 4


def test_a_taken_output_is_refused_before_any_input_is_read(tmp_path, capsys):
    (tmp_path / "thesis.txt").write_text("mine")
    assert main(["scan", "absent0", "absent1", "-o", str(tmp_path), "--overwrite"]) == 2
    assert "is not a twin" in capsys.readouterr().err


def test_ctrl_c_leaves_nothing(cabinet_scans, tmp_path):
    states = [cabinet_scans / "state0", cabinet_scans / "state1"]
    command = [sys.executable, "-m", "kinetwin", "scan", *states, "-o", tmp_path / "twin"]
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (background jobs inherit "ignore")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        next(line for line in process.stderr if "Searching" in line)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("kinetwin: Interrupted\n")
    assert process.returncode == 1
    assert not list(tmp_path.iterdir())


def test_help_loads_no_numerical_library():
    code = "import sys; from kinetwin.cli import main; sys.exit(main(['scan', '--help']) or 'numpy' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--joints" in result.stdout


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(InputError) as caught, needs_extra("dask"):
        import_module("not_installed_anywhere")
    assert shlex.split(str(caught.value).partition("Run: ")[2]) == [
        sys.executable,
        "-m",
        "pip",
        "install",
        "distributed>=2025.1",
    ]


def test_kernels_run_where_no_cache_can_be_written():
    code = (
        "import tempfile; tempfile.TemporaryFile = lambda **_: open('/'); "
        "from kinetwin.geometry.images import bilinear, np; print(bilinear(np.eye(2), 0.5, 0.5))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "0.5\n"


def test_importing_every_name_needs_no_extra():
    subprocess.run(
        [sys.executable, "-c", "import sys; sys.modules['mujoco'] = None; from kinetwin import *"], check=True
    )


@pytest.mark.parametrize("is_terminal", [False, True])
def test_stages_are_bars_on_a_terminal_and_plain_lines_elsewhere(is_terminal, monkeypatch, capsys, tmp_path):
    def reconstruct(*_):
        logging.getLogger("kinetwin.stage").info("Reading [red]a.mp4")
        assert list(counted("abc")) == ["a", "b", "c"]
        logging.getLogger("kinetwin.stage").warning("It has a gap")
        raise InputError("No more")

    monkeypatch.setattr(kinetwin, "video", reconstruct)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert main(["video", "a.mp4", "-o", str(tmp_path / "twin")]) == 2
    shown = capsys.readouterr().err
    assert "Reading [red]a.mp4" in shown and "It has a gap" in shown and shown.endswith("kinetwin: No more\n")
    assert ("━" in shown) == is_terminal and "of 3" not in shown
