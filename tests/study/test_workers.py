import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import Client, get_task_stream
from threadpoolctl import threadpool_limits

import grovr
from grovr.study import versions
from grovr.study.checks import prepare
from grovr.study.workers import dask_client, workers_for
from study.trials import COLUMNS, run, trial

OPTIONS = {"outcomes": ["targeted", "constant", "null"], "protected": ["group"], "cluster": "site"}


@pytest.fixture(scope="module")
def serial():
    return run(trial(400), **OPTIONS)


@pytest.fixture(scope="module")
def client():
    with dask_client(2, None) as client:
        yield client


def same(first, second):
    return first.results == second.results and first.private_files == second.private_files


def test_results_do_not_depend_on_the_threads_of_blas():
    studies = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            studies.append(run(trial(400), outcomes=["targeted", "null"]))
    assert same(*studies)


def test_any_executor_gives_the_serial_results(serial):
    spawning = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(1, mp_context=spawning)):
        with executor:
            assert same(run(trial(400), executor=executor, **OPTIONS), serial)


def test_dask_gives_the_serial_results_through_a_schedulers_address(serial, client):
    with dask_client(None, client.scheduler.address) as remote:
        assert isinstance(remote, Client)
        assert same(run(trial(400), executor=remote, **OPTIONS), serial)


def test_dask_shares_out_the_trees_of_a_lone_outcome(client):
    with get_task_stream(client) as stream:
        shared = run(trial(400), executor=client)
    tasks = [task["key"] for task in stream.data]
    assert len(tasks) > 3 and not any("analyse" in task for task in tasks)
    assert same(shared, run(trial(400)))


def test_dask_gives_the_serial_results_when_a_worker_is_killed_midway(serial, client):
    def kill_a_busy_worker():
        processes = client.run(os.getpid)
        for _ in range(6000):
            for address, tasks in client.processing().items():
                if any("analyse" in str(task) for task in tasks):
                    os.kill(processes[address], signal.SIGKILL)
                    return True
            time.sleep(0.01)
        return False

    with ThreadPoolExecutor(1) as background:
        killed = background.submit(kill_a_busy_worker)
        study = run(trial(400), executor=client, **OPTIONS)
    assert killed.result()
    assert same(study, serial)


def test_ctrl_c_in_the_terminal_does_not_reach_local_workers():
    with dask_client(1, None) as client:
        before = client.run(os.getpid)
        client.run(versions.study_versions, "auto")  # Starting R must not undo it.
        os.kill(*before.values(), signal.SIGINT)
        assert run(trial(200), executor=client).failures == {}
        assert client.run(os.getpid) == before


def test_a_worker_with_other_versions_refuses_the_work():
    design = prepare(trial(100), grovr.StudySpec(**COLUMNS))
    expected = versions.study_versions("auto") | {"grf": "0.1"}
    with ThreadPoolExecutor(1) as executor:
        ((_, answer),) = workers_for(executor).run(design, ["targeted"], expected, lambda _: None)
    assert isinstance(answer, grovr.SetupError)
    assert "grf 0.1 and" in str(answer)
