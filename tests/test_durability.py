"""A twin is whole or absent, and an older one unharmed, however the writing ends."""

import itertools
import os
import resource
import signal
import sys
from dataclasses import replace

import pytest
from scenes import assert_whole, contents

import kinetwin
from kinetwin import folders
from kinetwin.twin import store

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


@pytest.mark.parametrize("has_older", [False, True])
def test_kill_9_before_each_step_on_the_disk(lamp, saved, tmp_path, monkeypatch, has_older):
    old, new = saved
    new = {path: data for path, data in new.items() if has_older or path.name != "notes.txt"}
    essentials = {path: data for path, data in new.items() if path.name in ("twin.json", "model.urdf")}
    monkeypatch.setattr(store, "write_twin", lambda twin, folder, exports: lay_out(folder, essentials))
    old = {path: data for path, data in old.items() if path in essentials or path.name == "notes.txt"}
    new = {path: new[path] for path in old if path in new}
    ends = []
    for step in itertools.count():
        folder, steps = tmp_path / str(step) / "twin", itertools.count()
        lay_out(folder, old if has_older else {})

        def die(event, _, step=step, steps=steps):
            if event.startswith(("open", "os.mkdir", "os.re", "os.rmdir", "ctypes.dl")) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        status = in_a_child(lambda: (sys.addaudithook(die), kinetwin.save_twin(lamp, folder, overwrite=True)))  # noqa: B023
        ends.append(contents(folder))
        assert ends[-1] in (new, old if has_older else {})
        if status != -signal.SIGKILL:
            break
    assert status == 0 and ends[0] != new and ends[-2] == new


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
        store.EXPORTERS["model.usdz"](lamp, store.links_of(lamp))

    assert in_a_child(export) == 1


def test_a_disk_that_cannot_exchange_folders_still_replaces_them(lamp, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_exchanged", lambda *_: False)
    lay_out(tmp_path / "twin", saved[0])
    kinetwin.save_twin(lamp, tmp_path / "twin", overwrite=True)
    assert contents(tmp_path / "twin") == saved[1]
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]
