"""A twin is whole or absent, and an older one unharmed, however the writing ends."""

import errno
import itertools
import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from scenes import assert_whole, contents

import kinetwin
from kinetwin import InputError, KinetwinError
from kinetwin.cli import main
from kinetwin.outputs import staging
from kinetwin.outputs.ledger import seal
from kinetwin.storage import saving

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and Linux's exchange of folders"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


@pytest.fixture(scope="module")
def saved(lamp, tmp_path_factory):
    """An older twin with a file of the user's in it, and a newer one."""
    folder = tmp_path_factory.mktemp("durable")
    for name, twin in ("old", replace(lamp, states=[])), ("new", lamp):
        kinetwin.save_twin(twin, folder / name)
        assert_whole(folder / name)
        (folder / name / "notes.txt").write_text("mine")
    return contents(folder / "old"), contents(folder / "new")


def lay_out(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def refuse(*_):
    raise OSError(errno.EBUSY, "As for a mount point")


def in_a_child(action):
    """Its exit status: 1 for an `OSError`, or minus the signal."""
    if not (pid := os.fork()):
        status = 2
        try:
            action()
            status = 0
        except OSError:
            status = 1
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def without_records(folder):
    return {path: data for path, data in contents(folder).items() if path.parts[0] != ".kinetwin"}


@pytest.mark.parametrize("older", ["none", "exchanged", "merged in place"])
def test_kill_9_before_each_step_on_the_disk(lamp, saved, tmp_path, monkeypatch, older):
    old, new = ({path: data for path, data in one.items() if str(path) in ("twin.json", "model.urdf")} for one in saved)
    monkeypatch.setattr(saving, "write_twin", lambda twin, folder, exports: lay_out(folder, new))
    if older == "merged in place":
        monkeypatch.setattr(staging, "_exchange", refuse)
    mine = {} if older == "none" else {Path("notes.txt"): b"mine"}
    before, after, ends = old | mine if mine else {}, new | mine, []
    for step in itertools.count():
        folder, steps = tmp_path / str(step) / "twin", itertools.count()
        if mine:
            lay_out(folder, old)
            seal(folder)
            lay_out(folder, mine)

        def die(event, _, step=step, steps=steps):
            if event.startswith(("open", "os.mkdir", "os.re", "os.rmdir", "ctypes.dl")) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        status = in_a_child(lambda: (sys.addaudithook(die), kinetwin.save_twin(lamp, folder, overwrite=True)))  # noqa: B023
        if older == "merged in place":  # as the next command does
            staging.settle(folder)
        ends.append(without_records(folder))
        assert ends[-1] in (before, after)
        if status != -signal.SIGKILL:
            break
    assert status == 0 and ends[0] == before and ends[-1] == after


@pytest.mark.parametrize("largest_that_fails", ["meshes", "model.usdz", "report.html"])
def test_a_full_disk_leaves_the_older_twin(lamp, saved, tmp_path, largest_that_fails):
    old, new = saved
    lay_out(tmp_path / "twin", old)
    room = max(len(data) for path, data in new.items() if path.parts[0] == largest_that_fails) - 200

    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        kinetwin.save_twin(lamp, tmp_path / "twin", overwrite=True)

    assert in_a_child(save) == 1
    assert contents(tmp_path / "twin") == old
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_the_usdz_is_never_cut_short_by_a_full_scratch_disk(lamp, saved, share):
    room = int(share * next(len(data) for path, data in saved[1].items() if path.suffix == ".usdz"))

    def export():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        saving.EXPORTERS["model.usdz"](lamp, saving.links_of(lamp))

    assert in_a_child(export) == 1


def test_a_disk_that_cannot_exchange_folders_still_replaces_them(lamp, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_exchange", refuse)
    lay_out(tmp_path / "twin", saved[0])
    kinetwin.save_twin(lamp, tmp_path / "twin", overwrite=True)
    assert contents(tmp_path / "twin") == saved[1]
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]


def test_a_mount_point_takes_a_twin_and_then_its_edit(lamp, tmp_path):
    kinetwin.save_twin(lamp, tmp_path / "twin")
    (tmp_path / "volume/lost+found").mkdir(parents=True)
    (tmp_path / "out").mkdir()
    program = f"{sys.executable} -m kinetwin"
    script = f"mount --bind volume out && echo mounted && {program} export twin -o out && {program} edit out --mass 3"
    result = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    if "mounted" not in result.stdout:
        pytest.skip("needs a mount namespace")
    assert result.returncode == 0, result.stderr
    assert kinetwin.load_twin(tmp_path / "volume").simulation.mass == 3


def test_a_twin_can_be_edited_from_inside_its_folder(lamp, tmp_path, monkeypatch):
    kinetwin.save_twin(lamp, tmp_path / "twin")
    monkeypatch.chdir(tmp_path / "twin")
    assert main(["edit", ".", "--mass", "3"]) == 0
    assert kinetwin.load_twin(".").simulation.mass == 3


def test_two_commands_on_one_twin_take_turns(lamp, tmp_path):
    kinetwin.save_twin(lamp, folder := tmp_path / "twin")
    with staging.locked(folder):
        command = [sys.executable, "-m", "kinetwin", "edit", folder, "--mass", "7"]
        second = subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
        assert "Waiting" in second.stderr.readline()
        assert main(["edit", str(folder), "--rename", "base", "foot"]) == 0
    second.communicate()
    twin = kinetwin.load_twin(folder)
    assert (second.returncode, twin.base, twin.simulation.mass) == (0, "foot", 7)


def test_a_twin_whose_output_was_taken_meanwhile_is_saved_beside_it(lamp, tmp_path):
    lay_out(tmp_path / "twin", {Path("thesis.txt"): b"mine"})
    with pytest.raises(KinetwinError, match="is saved as") as caught:
        saving.save_or_rescue(lamp, tmp_path / "twin", False)
    (rescued,) = tmp_path.glob("twin-rescued-*")
    assert str(rescued) in str(caught.value)
    assert_whole(rescued)


@pytest.mark.parametrize("path", ["file/twin", "x" * 300])
def test_an_output_that_cannot_be_made_is_refused_at_once(tmp_path, path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        saving.check_twin_output(tmp_path / path, False)
