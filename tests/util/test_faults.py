"""After any fault the home is whole, the job says what happened, and a retry finishes it."""

import itertools
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import threading

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import cnnlda_app
from cnnlda_app import UserError
from cnnlda_app.data.store import edits
from cnnlda_app.data.store.datasets import list_datasets, open_dataset
from cnnlda_app.features.cache import FeatureCache
from cnnlda_app.jobs.records import list_jobs, read_job, write_job
from cnnlda_app.runs.store import list_runs
from cnnlda_app.tasks import upkeep
from cnnlda_app.util.files import append_line, read_lines
from cnnlda_app.util.home import Home
from tests.faults import check_whole, new_job, perform, perform_until_killed
from tests.support import blobs, write_images

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="kills, forks and mounts")


@pytest.fixture
def photos(tmp_path):
    for seed, part in enumerate(("first", "second")):
        names = [f"{kind}/{part}{n}.png" for kind in ("red", "green", "blue") for n in range(6)]
        write_images(tmp_path / "photos" / part, names, seed)
    return tmp_path / "photos"


@pytest.fixture
def expected(tmp_path, photos):
    """The scores of the work when nothing goes wrong."""
    calm = Home.open(tmp_path / "calm")
    return perform(calm, new_job(calm, photos))[1]


@pytest.fixture
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.faults"])
    return context


def test_a_worker_killed_at_any_write(tmp_path, photos, expected, processes, extracted):
    for renames in itertools.count():
        home = Home.open(tmp_path / f"killed{renames}")
        arguments = (home, new_job(home, photos), renames)
        (doomed := processes.Process(target=perform_until_killed, args=arguments)).start()
        doomed.join()
        check_whole(home)
        cached = home.root.glob("cache/features/*/*.npz")
        shards = sum(not path.parent.name.startswith("photography") for path in cached)
        extracted.clear()
        assert perform(home, new_job(home, photos))[1] == expected
        assert sum(extracted) == (35, 9, 0)[shards]  # of the training images, then the 9 others
        if doomed.exitcode == 0:
            break
    assert renames > 15


def test_a_full_disk_at_any_point(tmp_path, photos, expected):
    (disk := tmp_path / "disk").mkdir()

    def resize(options):
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk]).returncode

    if resize("size=10m"):
        pytest.skip("needs the right to mount a small disk")
    try:
        for kilobytes in itertools.count(0, 24):
            home = Home.open(disk / "home")
            job_id = new_job(home, photos)
            resize(f"remount,size={shutil.disk_usage(disk).used + kilobytes * 1024}")
            job = perform(home, job_id)[0]
            check_whole(home)
            if job.state == "done":
                break
            assert job.error.startswith("The disk is full")
            resize("remount,size=10m")
            assert perform(home, new_job(home, photos))[1] == expected
            shutil.rmtree(home.root)
        assert kilobytes > 400
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_dataset_deleted_under_a_job(home, moths):
    def delete(stage, done=0, total=0):
        if stage.startswith("Extracting") and list_datasets(home):
            edits.delete(home, "moths")

    earlier = cnnlda_app.run("moths", network="pixels")
    with pytest.raises(UserError, match="The dataset moths has been deleted"):
        cnnlda_app.run("moths", network="pixels", input_size="9x9", progress=delete)
    check_whole(home)
    assert [run.id for run in list_runs(home)] == [earlier.id]


def test_the_cache_cleared_under_a_job(home, moths, extracted):
    def clear(stage, done=0, total=0):
        if stage.startswith("Fitting") and not done:
            upkeep.clear(home, upkeep.find_use(home, "cache"))

    assert cnnlda_app.run("moths", network="pixels", progress=clear).scores.accuracy > 0.9
    assert sum(extracted) > 96


def test_two_processes_writing_at_once(home, photos, expected, processes):
    jobs = [new_job(home, photos) for _ in range(3)]
    writers = [processes.Process(target=perform, args=(home, job)) for job in jobs]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    check_whole(home)
    assert all(job.state == "done" or "already" in job.error for job in list_jobs(home))
    assert len(list_datasets(home)) == 1
    assert perform(home, new_job(home, photos))[1] == expected


def test_edits_from_two_processes_are_all_kept(home, moths, processes):
    with processes.Pool(2) as pool:
        pool.starmap(edits.set_excluded, [(home, "moths", [n], True) for n in range(20)], 1)
    assert open_dataset(home, "moths").images["excluded"].sum() == 20


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:200] + b[200:][::-1]])
def test_a_damaged_cache_is_computed_again(home, moths, extracted, damage):
    first = cnnlda_app.run("moths", network="pixels")
    for path in (path for path in home.root.glob("cache/**/*") if path.is_file()):
        path.write_bytes(damage(path.read_bytes()))
    extracted.clear()
    second = cnnlda_app.run("moths", network="pixels", svm=False)
    assert second.id != first.id
    assert sum(extracted) == len(moths.images)
    assert second.scores == first.scores


def test_no_changed_byte_of_a_shard_gives_other_features(home):
    values, contents = blobs(3, 2000)[0], pd.Index(["a", "b", "c"])
    FeatureCache(home).add("key", contents, values)
    (shard,) = home.root.glob("cache/features/key/*")
    whole = shard.read_bytes()
    for place in (*range(450), *range(len(whole) - 150, len(whole))):
        shard.write_bytes(whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :])
        if (read := FeatureCache(home).read("key", contents)) is not None:
            assert_array_equal(read, values)


def test_a_download_that_breaks_off(home, monkeypatch):
    def send_half(listener):
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n" + bytes(500))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_half, args=[listener], daemon=True).start()
        monkeypatch.setenv("CNNLDA_MIRROR", f"http://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(UserError, match="Check the connection"):
            open_dataset(home, "mnist-20")
    assert not list_datasets(home)


def test_a_log_cut_anywhere_gives_only_whole_values(tmp_path):
    @given(st.lists(st.integers() | st.text(), min_size=1), st.integers(1, 3))
    def check(values, lost):
        (path := tmp_path / "log").unlink(missing_ok=True)
        for value in values:
            append_line(path, value)
        os.truncate(path, path.stat().st_size - lost)
        append_line(path, "next")
        assert read_lines(path) == [*values[:-1], "next"]

    check()


def test_tidying_spares_whatever_is_in_use(home, photos):
    waiting, ended, emptied = (new_job(home, photos) for _ in range(3))
    write_job(home, read_job(home, waiting), arguments={"upload": "awaited"})
    write_job(home, read_job(home, ended), state="done")
    (home.root / "jobs" / emptied / "job.json").write_bytes(b"")  # as by a power cut

    def fill(*folders):
        for folder in folders:
            (home.root / folder).mkdir(parents=True)
            (home.root / folder / "0123abcd").touch()

    fill("uploads/awaited", "uploads/old", "runs/.unfinished-old")
    write_images(home.root / "uploads" / "put-here-by-hand", ["a.png"])
    for path in home.root.rglob("*"):
        os.utime(path, (0, 0))
    fill("uploads/new", "runs/.unfinished-new")
    upkeep.tidy_up(home, at_once=True)
    left = {path.name for path in home.root.glob("*/*")}
    assert left == {waiting, "awaited", "put-here-by-hand", "new", ".unfinished-new"}


def test_a_folder_that_is_in_other_use_is_not_taken_for_a_home(tmp_path):
    write_images(tmp_path / "project", ["uploads/trip/a.png"])
    with pytest.raises(UserError, match="is not a cnnlda home"):
        Home.open(tmp_path / "project")
    assert [path.name for path in (tmp_path / "project").iterdir()] == ["uploads"]
