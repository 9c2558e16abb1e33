"""A large snapshot is shared among processes. That changes no sum, and none outlives its site."""

import os
import shutil
import sys
from contextlib import closing
from functools import reduce

import numpy as np
import psutil
import pytest

from fedss import limits
from fedss.errors import InputError
from fedss.formulas import building
from fedss.formulas.building import ONE, apply, columns
from fedss.queries.footprint import is_large
from fedss.queries.query import Part, Query
from fedss.queries.snapshot import Snapshot
from fedss.queries.statistics import Products
from fedss.workers import Workers
from tests.client.hostile import count
from tests.federation import eventually, killed, write_table
from tests.queries.sites import written
from tests.queries.test_snapshot import FEATURES, PLAIN, ordinary, some_features

COUNT = Query((Part(Products(ONE), 1),))


@pytest.fixture(autouse=True)
def three_processes(monkeypatch):
    monkeypatch.setattr("fedss.workers.BYTES_EACH", 100)
    monkeypatch.setenv("FEDSS_THREADS", "3")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "rows.snapshot"
    path.write_bytes(written(PLAIN, *ordinary(np.random.default_rng(0))).getvalue())
    return path


@pytest.fixture
def workers(path):
    with closing(Workers(Snapshot)) as workers:
        yield workers
    assert not children()


def children(pid=None):
    found = (one.as_dict(["pid", "cmdline"]) for one in psutil.Process(pid).children())
    return [psutil.Process(one["pid"]) for one in found if "fedss.workers" in str(one["cmdline"])]


def alone(path, query):
    with closing(Snapshot(path.open("rb"), 4, True)) as snapshot:
        return snapshot.sums(query)


def test_three_processes_give_the_integers_of_one(workers, path):
    rng = np.random.default_rng(0)
    score = Products(columns(3), building.features(FEATURES))
    deepest = reduce(lambda x, _: apply("abs", x), range(limits.MAX_NODE_DEPTH - 1), columns(0))
    queries = [Query((Part(score, 9),), some_features(rng)) for _ in range(2)]
    workers.open(path.open("rb"), path, 4, True, None)
    for query in [*queries, queries[1], Query((Part(Products(deepest), 2),))]:
        assert np.array_equal(workers.total(Snapshot.sums, query), alone(path, query))
    assert len(children()) == 2


def test_a_large_query_is_answered_without_the_workers(workers, path, monkeypatch):
    score = Part(Products(columns(3), building.features(FEATURES)), 9)
    query = Query((score,), some_features(np.random.default_rng(0)))
    assert not is_large(query)
    monkeypatch.setattr("fedss.queries.footprint.LARGE_FEATURES", 1000)
    workers.open(path.open("rb"), path, 4, True, None)
    for worker in children():
        worker.kill()
    found = workers.total(Snapshot.sums, query, large=is_large(query))
    assert np.array_equal(found, alone(path, query))


def test_workers_import_nothing_from_the_current_folder_and_may_print(
    workers, path, tmp_path, monkeypatch
):
    (tmp_path / "numpy.py").write_text("raise SystemExit")
    (own := tmp_path / "installed").mkdir()
    (own / "sitecustomize.py").write_text("print('Authorised use only', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(own))
    monkeypatch.setattr("sys.path", ["", ".", tmp_path, *sys.path])
    monkeypatch.chdir(tmp_path)
    workers.open(path.open("rb"), path, 4, True, None)
    assert workers.total(Snapshot.sums, COUNT) == alone(path, COUNT)
    assert [os.getpgid(one.pid) == os.getpgrp() for one in children()] == [False, False]


def test_a_file_that_others_cannot_open_is_read_by_one(workers, path, tmp_path):
    workers.prepare(path.stat().st_size)
    copy = shutil.copy(path, tmp_path / "copy")
    workers.open(path.open("rb"), copy, 4, True, None)
    assert workers.total(Snapshot.sums, COUNT) == alone(path, COUNT)
    assert not children()


def test_no_worker_reads_a_file_that_has_taken_the_snapshots_place(workers, path, tmp_path):
    workers.open(path.open("rb"), path, 4, True, None)
    shutil.copy(path, tmp_path / "copy").replace(path)
    with pytest.raises(InputError, match="was replaced"):
        workers.total(Snapshot.sums, COUNT)


def test_after_one_workers_failure_anothers_reply_is_never_taken(workers, path):
    workers.open(path.open("rb"), path, 4, True, None)
    workers.total(Snapshot.sums, COUNT)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])  # the first stretch is still whole
    with pytest.raises(InputError, match="damaged"):
        workers.total(Snapshot.sums, COUNT)
    path.write_bytes(content)
    with pytest.raises(InputError, match="Run this again"):
        workers.total(Snapshot.sums, COUNT)


def killing_the_workers(snapshot, begin=Snapshot.__post_init__):
    for worker in children():
        worker.kill()
    begin(snapshot)


def test_a_site_that_loses_a_worker_sends_nothing_and_can_go_on(hostile, monkeypatch):
    hostile.ask(1, count(5))
    with monkeypatch.context() as patch:
        patch.setattr("fedss.queries.snapshot.Snapshot.__post_init__", killing_the_workers)
        hostile.ends(InputError, "FEDSS_THREADS=1", answers=0)
    hostile.ask(1, count(5))
    hostile.ends(answers=1)
    assert hostile.unmasked()[0] == pytest.approx(200, abs=18)
    assert not children()


def test_the_workers_of_a_killed_site_end(federation):
    study = federation.init()
    many = {name: np.tile(cells, 1800) for name, cells in study.tables["north"].items()}
    write_table(study.data("north"), many)
    study.serve()
    site = study.contribute("north")
    eventually(lambda: "Joined" in site.output())
    [worker] = children(site.pid)
    killed(site)
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
