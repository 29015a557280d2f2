import errno
import os
import random
import time
from dataclasses import replace

import pytest

import ser_core as ser
from ser_core import limits
from ser_core.evaluation import cross_validation
from ser_core.jobs.queue import Job, list_jobs, submit_job
from ser_core.jobs.request import JobRequest, JobStatus
from ser_core.jobs.runner import run_job
from ser_core.storage.sources import BUILT_IN_SOURCE
from ser_core.storage.workspace import Workspace
from tests.test_migrations import SAMPLES

CONFIG = ser.RunConfig(ser.recipe("boosting", features="paper90"), "speaker-folds:4")
REQUEST = JobRequest("evaluate", "A job", BUILT_IN_SOURCE, CONFIG)
FAST_REQUEST = replace(REQUEST, config=replace(CONFIG, recipe=ser.recipe("fusion-paper")))
RUN_FILE = (SAMPLES / "run.ser").read_bytes()


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def create_job(home, request):
    job = Job(home / "jobs" / "one")
    job.write_request(request)
    return job


def test_job_killed_at_random_times_resumes_to_the_same_result(home):
    earlier = Workspace().runs.import_file(RUN_FILE)
    job = submit_job(Workspace(), REQUEST)
    rng = random.Random(0)

    def has_stopped():
        return job.read_status().state != "running"

    def has_checkpoint():
        return any(job.checkpoint_directory.glob("*/*.ser"))

    for milestone in (lambda: True, job.history_path.exists, has_checkpoint):
        wait_until(lambda milestone=milestone: milestone() or has_stopped())
        time.sleep(rng.uniform(0, 0.1))
        if process := job.find_process():
            process.kill()
        wait_until(has_stopped)
        assert job.read_status().state in ("interrupted", "finished")
        assert all(entry.tags for entry in Workspace().runs.list_entries())
        job.start()
    wait_until(has_stopped)
    expected = ser.run_evaluation(BUILT_IN_SOURCE, CONFIG, jobs=1)
    assert ser.load_run(job.id).probabilities == pytest.approx(expected.probabilities, abs=1e-5)
    assert earlier.path.read_bytes() == RUN_FILE


def test_resumed_job_fits_only_the_folds_without_a_checkpoint(home, monkeypatch):
    job = create_job(home, FAST_REQUEST)
    fitted_sizes = []
    fit_recipe = cross_validation.fit_recipe

    def record_fit(recipe, table, **options):
        fitted_sizes.append(len(table.clips))
        return fit_recipe(recipe, table, **options)

    def interrupt_after_two_folds(task, completed, total):
        if completed == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ser.run_evaluation(
            BUILT_IN_SOURCE,
            FAST_REQUEST.config,
            jobs=1,
            progress=interrupt_after_two_folds,
            checkpoint_directory=job.checkpoint_directory,
        )
    monkeypatch.setattr(cross_validation, "fit_recipe", record_fit)
    run_job(job.directory)
    run = ser.load_run(job.id)
    assert sorted(fitted_sizes) == sorted((run.clips["fold"] != fold).sum() for fold in (2, 3))
    expected = ser.run_evaluation(BUILT_IN_SOURCE, FAST_REQUEST.config, jobs=1)
    assert run.probabilities == pytest.approx(expected.probabilities, abs=1e-5)


def test_full_disk_interrupts_a_job_and_damages_nothing(home, monkeypatch):
    earlier = Workspace().runs.import_file(RUN_FILE)
    job = create_job(home, FAST_REQUEST)
    failed_writes = []

    def fail_on_large_file(descriptor):
        if os.fstat(descriptor).st_size > 1000:  # A status file still fits.
            failed_writes.append(descriptor)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_on_large_file)
        run_job(job.directory)
        assert len(failed_writes) == 1
        with pytest.raises(OSError, match="No space"):
            Workspace().runs.rename(earlier.id, "other")
    assert job.read_status() == JobStatus("interrupted", "The disk is full")
    assert list((home / "runs").iterdir()) == [earlier.path]
    assert earlier.path.read_bytes() == RUN_FILE
    run_job(job.directory)
    assert job.read_status().state == "finished"
    assert len(ser.load_run(job.id).clips) == 535


def test_jobs_are_limited_cancelled_and_report_failures(home, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_JOBS", 1)
    job = submit_job(Workspace(), REQUEST)
    with pytest.raises(ser.SerError, match="limit of 1 queued"):
        submit_job(Workspace().get_visitor_workspace("visitor"), REQUEST)
    job.cancel()
    assert list_jobs(Workspace()) == [job]
    assert job.read_status().state == "cancelled"
    job.write_request(replace(REQUEST, config=ser.RunConfig(ser.recipe("voice"))))
    run_job(job.directory)
    assert job.read_status().state == "failed"
    assert job.read_status().task.startswith("This needs the audio")
