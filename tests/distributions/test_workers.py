"""Real Dask clusters, on loopback."""

import json
import os
import socket

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from fedss.distributions import DistributionRidge, workers
from fedss.errors import ConnectionFailed, InputError

SETTINGS = {"parts": 3, "landmarks": 40}


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        # No dashboard runs, but Dask always serves a few health routes: keep them on loopback.
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def sites(client, tmp_path, synthetic, write_bags):
    """Two files. Each worker has one of them in its folder, and this process has neither."""
    bags, y = synthetic(36)
    client.wait_for_workers(2, timeout=60)
    paths = []
    for first, address in zip((0, 18), client.nthreads(), strict=True):
        folder = tmp_path / f"site{first}"
        folder.mkdir()
        at = slice(first, first + 18)
        paths.append(write_bags(folder / f"{first}.csv", bags[at], y[at], first))
        client.run(os.chdir, folder, workers=[address])
    return paths


def assert_same(found, expected):
    assert (found.inner_gamma_, found.lambda1_) == (expected.inner_gamma_, expected.lambda1_)
    new = np.random.default_rng(0).normal(0, 2, (5, 20, 2))
    np.testing.assert_allclose(found.predict(new), expected.predict(new), atol=1e-8)


@pytest.mark.parametrize("embedding", ["auto", "nystrom"])
def test_the_command_gives_the_same_result_from_files_that_only_the_workers_have(
    client, sites, command, embedding
):
    fit = ["distributions", "fit", "--bag", "clinic", "--outcome", "score", "--json"]
    fit += ["--parts", 3, "--landmarks", 40, "--embedding", embedding]
    here = command(*fit, "--data", sites[0], "--data", sites[1])
    address = client.scheduler.address
    there = command(*fit, "--data", "0.csv", "--data", "18.csv", "--scheduler", address)
    expected = json.loads(here.stdout)
    assert expected["embedding"] == embedding.replace("auto", "exact")
    assert json.loads(there.stdout) == expected | {"rmse": pytest.approx(expected["rmse"])}


def test_arrays_give_the_same_result_with_a_client(client, synthetic):
    bags, y = synthetic()
    settings = SETTINGS | {"laplacian": True, "lambda2": 0.1}
    found = DistributionRidge(**settings).fit(bags, y, client=client)
    assert_same(found, DistributionRidge(**settings).fit(bags, y))


def test_a_workers_error_reaches_the_user(client, sites):
    with pytest.raises(InputError, match='no column "ward"'):
        DistributionRidge().fit_tables(["0.csv"], "ward", "score", client=client)


def test_a_file_must_be_on_a_worker_and_mean_one_thing(client, sites):
    with pytest.raises(InputError, match="No running Dask worker has the file"):
        DistributionRidge().fit_tables(["absent.csv"], "clinic", "score", client=client)
    sites[1].rename(sites[1].with_name("0.csv"))
    with pytest.raises(InputError, match="different files"):
        DistributionRidge().fit_tables(["0.csv"], "clinic", "score", client=client)


def death_in(function, marker):
    class Death(WorkerPlugin):
        """The first worker to start this function exits at once, as if killed."""

        def setup(self, worker):
            from fedss.distributions import embeddings, ridge

            # Tasks name their function, so the worker finds this one in its place.
            self.module = ridge if function == "solve_part" else embeddings
            self.real = real = getattr(self.module, function)

            def dying(*arguments):
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return real(*arguments)
                os._exit(1)

            setattr(self.module, function, dying)

        def teardown(self, worker):
            setattr(self.module, function, self.real)

    return Death()


@pytest.mark.parametrize("function", ["landmark_sums", "solve_part"])
def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, sites, tmp_path, function):
    before = set(client.nthreads())
    client.register_plugin(death_in(function, tmp_path / "died"), name="death")
    settings = SETTINGS | {"embedding": "nystrom"}
    found = DistributionRidge(**settings).fit_tables(sites, "clinic", "score", client=client)
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("death")
    assert len(before - set(client.nthreads())) == 1
    assert_same(found, DistributionRidge(**settings).fit_tables(sites, "clinic", "score"))


def test_losing_the_only_worker_with_a_file_is_an_error(client, sites, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "RESTART_SECONDS", 0.5)
    client.register_plugin(death_in("landmark_sums", tmp_path / "died"), name="death")
    with pytest.raises(InputError, match="No running Dask worker has the file"):
        DistributionRidge(embedding="nystrom").fit_tables(
            ["0.csv", "18.csv"], "clinic", "score", client=client
        )
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("death")


@pytest.mark.parametrize("address", ["", "bogus://127.0.0.1:1", "127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(synthetic, address):
    with pytest.raises(ConnectionFailed, match="tcp://HOST:PORT"):
        DistributionRidge().fit(*synthetic(), client=address)


def test_an_absent_scheduler_is_named(synthetic, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as held:  # bound and not listening, so that nothing else can answer
        held.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionFailed, match="Cannot reach a Dask scheduler"):
            DistributionRidge().fit(*synthetic(), client=f"127.0.0.1:{held.getsockname()[1]}")


def test_losing_the_scheduler_is_an_error_with_a_cure():
    scheduler = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **scheduler) as cluster,
        Client(cluster.scheduler_address, timeout=1, set_as_default=False) as client,
    ):

        def tasks():
            yield workers.Task(os.getpid)
            cluster.close()

        with pytest.raises(ConnectionFailed, match="scheduler was lost"):
            list(workers.Workers(client).results(tasks()))
