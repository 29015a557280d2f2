"""Evaluation on a local Dask cluster."""

import os
import shutil
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster

import ser_core as ser

KILL_AFTER_COMPLETED_COUNT = 10


def test_cluster_result_equals_local_result_after_worker_failure(small_corpus, home):
    options = {"recipe": "boosting", "features": "paper90", "protocol": "loso", "copies": ["noise"]}
    local_run = ser.evaluate(small_corpus, jobs=1, **options)
    shutil.rmtree(home / "cache")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        pids_to_kill = list(client.run(os.getpid).values())[:1]

        def kill_worker_once(task, completed, total):
            if completed == KILL_AFTER_COMPLETED_COUNT and pids_to_kill:
                os.kill(pids_to_kill.pop(), signal.SIGTERM)

        with ser.cluster(cluster.scheduler_address):
            cluster_run = ser.evaluate(small_corpus, progress=kill_worker_once, **options)
        task_count = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert not pids_to_kill
    assert task_count > 4
    assert cluster_run.selected == local_run.selected
    assert cluster_run.probabilities == pytest.approx(local_run.probabilities, abs=1e-5)
    assert np.array_equal(cluster_run.predicted, local_run.predicted)
