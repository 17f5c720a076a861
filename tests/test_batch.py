import csv
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import ODD_NAME, assert_whole, contents

import kinetwin
from kinetwin.batches.jobs import Outcome
from kinetwin.batches.manifest import read_jobs
from kinetwin.batches.summary import write_summary
from kinetwin.cli import main

CLEAN = (
    'name,method,input,input,fast,mass,joints\ntür,scan,Shut,open,true,2.5,"revolute,prismatic"\nb,video,a.mp4,,,,\n'
)


def jobs_of(folder, data):
    (folder / "jobs.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_jobs(folder / "jobs.csv")


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def wait_for(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.1)
    pytest.fail("It never happened")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffName;Method;Input 1;Input 2;Fast;Mass;Joints;\r\n;;;;\r\n"
        "tür;Scan;shut;open;TRUE;2,5;revolute,prismatic;\r\n\r\nb;video;a.mp4\r\n;;;;;;;\r\n",
        "sep=;\nmethod;name;inputs;inputs;--fast;mass;joints;notes;seed\n"
        'scan;tu\u0308r;Shut;open;yes;2.5;revolute,prismatic;"two\nlines; more";0\nvideo;b;;a.mp4',
        "Jobs\nMade on,Monday\nname,method,input2,input1,fast,mass,joints,owner\n"
        'tür,scan,open,Shut,1,2.5,"revolute,prismatic",me\nb,video,a.mp4',
        CLEAN.replace(",", "\t").replace("e\tp", "e,p").replace("\n", "\r"),
        "\n\n" + CLEAN.replace(",", ", ").replace("e, p", "e,p"),
    ],
)
def test_a_spreadsheets_manifest_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "Shut").mkdir()
    clean = jobs_of(tmp_path, CLEAN)
    assert clean[0].inputs == [tmp_path / "Shut", tmp_path / "open"]
    assert clean[0].options == {"fast": True, "mass": 2.5, "joints": "revolute,prismatic"}
    assert jobs_of(tmp_path, text) == clean


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "row of headings"),
        ("name,method,input\n", "no row follows"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.replace("mass", "mas"), "'mas' is not a column"),
        (CLEAN.replace("fast", "mass"), "two columns"),
        (CLEAN.replace("b,video", "TÜR,video"), "line 3: an earlier row"),
        (CLEAN.replace("b,video", "../b,video"), "cannot name a twin"),
        (CLEAN.replace("b,video", "index.html,video"), "cannot name a twin"),
        (CLEAN.replace("video", "movie"), "not 'movie'"),
        (CLEAN.replace("open", ""), "line 2: scan takes two"),
        (CLEAN.replace("2.5", '"2,500"'), "mass is '2,500'"),
        ("name;method;input;density\na;video;a.mp4;1.200", "may be in thousands"),
        (CLEAN.replace("2.5", "-1"), "--mass must be"),
        (CLEAN.replace('"', ""), "'prismatic' stands under no heading"),
        ("name,method,input,prior\na,video,a.mp4,boxes", "video has no option prior"),
        (CLEAN + "\n" * 2**22, "limit of 4 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_manifest_is_refused_before_anything_is_written(tmp_path, data, cause):
    with pytest.raises(kinetwin.InputError, match=cause):
        jobs_of(tmp_path, data)
    assert main(["batch", str(tmp_path / "jobs.csv"), "-o", str(tmp_path / "out")]) == 2
    assert not (tmp_path / "out").exists()


@given(st.text(max_size=12), st.integers(0, len(CLEAN)))
def test_a_damaged_manifest_is_read_or_refused(tmp_path_factory, noise, at):
    folder = tmp_path_factory.mktemp("manifest")
    try:
        jobs = jobs_of(folder, CLEAN[:at] + noise + CLEAN[at:])
    except kinetwin.InputError as error:
        assert "jobs.csv" in str(error)
    else:
        assert all((folder / job.name).resolve().parent == folder.resolve() for job in jobs)


def test_a_folder_of_other_things_is_no_output(tmp_path):
    jobs_of(tmp_path, CLEAN)
    with pytest.raises(kinetwin.InputError, match="is not a batch"):
        kinetwin.batch(tmp_path / "jobs.csv", tmp_path, overwrite=True)


def test_names_stay_text_in_the_results(tmp_path):
    write_summary(
        tmp_path, [Outcome("=1+1", "scan", "failed", message="<i>"), Outcome(ODD_NAME, "scan", "made", 1, 0)], "jobs"
    )
    assert list(results(tmp_path)) == ["'=1+1", ODD_NAME]
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "<i>" not in page
    assert 'href="./%3Cb%3E%26%221%20t%C3%BCr/report.html"' in page


def test_a_bad_capture_fails_alone_and_a_rerun_skips_what_is_done(scans, tmp_path, capsys):
    out, manifest = tmp_path / "out", scans / "jobs.csv"
    (scans / "cut.mp4").write_bytes(b"not a movie")
    (scans / "numpy.py").write_text("raise SystemExit('a file among the captures was run')")
    rows = (
        "name,method,input,input,fast,faces\ncut,video,cut.mp4\nlost,video,lost.mp4\nlaptop,scan,state0,state1,1,2000\n"
    )
    manifest.write_text(rows)
    assert main(["batch", str(manifest), "-o", str(out)]) == 1
    assert "1 made, 0 kept from before, 2 failed" in capsys.readouterr().out
    found = results(out)
    assert [row["status"] for row in found.values()] == ["failed", "failed", "made"]
    assert "cut.mp4" in found["cut"]["message"] and "no such file" in found["lost"]["message"]
    assert found["laptop"]["joints"] == "1"
    assert Image.open(out / "_batch/laptop.jpg").size == (400, 200)
    assert_whole(out / "laptop")
    assert found["lost"]["message"] == "lost.mp4: no such file or folder"
    assert not [path for path, data in contents(out).items() if str(tmp_path).encode() in data]

    (scans / "more.csv").write_text(f"name,method,input\nmore,video,{tmp_path.parent}/my films/absent.mp4")
    (out / "results.csv").write_text((out / "results.csv").read_text(encoding="utf-8") + "my note", encoding="utf-8")
    kinetwin.batch(scans / "more.csv", out)
    assert results(out) == found | {"more": results(out)["more"]}
    assert results(out)["more"]["message"] == "absent.mp4: no such file or folder"
    assert "laptop/report.html" in (out / "index.html").read_text(encoding="utf-8")
    assert (out / "backup-1/results.csv").read_text(encoding="utf-8").endswith("my note")

    def again(text):
        manifest.write_text(text.replace("cut,video,cut.mp4\n", ""))
        return kinetwin.batch(manifest, out)[-1]

    before = contents(out / "laptop")
    (scans / "state0/.DS_Store").write_text("stray")
    assert again(rows).status == "kept"
    assert "--overwrite" in again(rows.replace("2000", "3000")).message
    assert "--overwrite" in again(rows.replace("state0,state1", "state1,state0")).message
    shutil.rmtree(scans / "state0")
    assert again(rows).status == "kept"
    assert "no such file" in again(rows.replace("state0,state1", "retake,state1")).message
    (scans / "state1/transforms.json").write_text("{}")
    assert "--overwrite" in again(rows).message
    assert contents(out / "laptop") == before
    assert list(results(out)) == ["lost", "laptop", "more"]


def test_no_scheduler_is_bad_input(tmp_path):
    jobs_of(tmp_path, CLEAN)
    with pytest.raises(kinetwin.InputError, match="no Dask scheduler"):
        kinetwin.batch(tmp_path / "jobs.csv", tmp_path / "out", scheduler="carrier-pigeon://127.0.0.1")
    assert not (tmp_path / "out").exists()


def test_a_worker_killed_in_mid_job_costs_no_twin(small_scans, tmp_path):
    rows = [f"{name},scan,{small_scans}/state0,{small_scans}/state1,true,2000" for name in "ab"]
    (tmp_path / "jobs.csv").write_text("\n".join(["name,method,input,input,fast,faces", *rows]))
    out, file = tmp_path / "out", tmp_path / "scheduler.json"

    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:

        def start(*arguments):
            command = [Path(sys.executable).with_name("dask"), *arguments, "--host=127.0.0.1", "--no-dashboard"]
            local = f"--scheduler-file={file}", "--dashboard-address=127.0.0.1:0"
            process = stack.enter_context(subprocess.Popen([*command, *local], stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        start("scheduler", "--port=0")
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        victim, _ = (start("worker", "--nthreads=1", "--no-nanny", f"--local-directory={tmp_path}") for _ in range(2))
        with Client(address) as client:
            client.wait_for_workers(2)
        running = pool.submit(kinetwin.batch, tmp_path / "jobs.csv", out, scheduler=address)
        (job,) = wait_for(victim.children)
        log = Path(wait_for(lambda: [one.path for one in job.open_files() if one.fd == 2])[0])
        wait_for(lambda: "Searching" in log.read_text())
        victim.kill()
        outcomes = running.result(600)

    assert [(one.name, one.status, one.joints) for one in outcomes] == [("a", "made", 1), ("b", "made", 1)]
    assert not job.is_running() or job.status() == psutil.STATUS_ZOMBIE
    assert sorted(path.name for path in out.iterdir()) == [".kinetwin", "_batch", "a", "b", "index.html", "results.csv"]
    for name in "ab":
        assert_whole(out / name)
