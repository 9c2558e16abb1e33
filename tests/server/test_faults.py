import resource
import sys

import numpy as np
import pandas as pd
import pytest

import fedss
from tests.federation import CRASHING, Federation, eventually, finished, table
from tests.proxy import Relay


def undisturbed(federation):
    """The same study again, in a folder of its own. Only its nonce differs."""
    rounds = fedss.status(federation.study)["max_rounds"]
    (folder := federation.folder / "calm").mkdir()
    with Federation(folder) as calm:
        calm.init(no_noise=True, rounds=rounds).serve()
        return essence(calm.all_take_part()[0])


def essence(path):
    return fedss.predict(path, pd.DataFrame(table(50, np.random.default_rng(1)))).tolist()


@pytest.mark.parametrize("no_noise", [True, False])
def test_a_kill_at_every_durable_step_of_a_site_loses_nothing_and_charges_once(
    federation, no_noise
):
    federation.init(no_noise=no_noise).serve()
    journal = federation.folder / "kills"
    site = federation.contribute("north", launcher=[sys.executable, CRASHING, journal])
    federation.all_take_part(["south", "west"])
    finished(site)
    rounds = fedss.status(federation.study)["round"]
    assert journal.read_text().count("INTO answers") == 2 * rounds
    found = federation.ledger("north")
    assert len(found["studies"][0]["messages"]) == rounds
    assert found["epsilon_spent"] == federation.ledger("south")["epsilon_spent"]
    assert not list(federation.home("north").glob("*snapshot*"))
    if no_noise:
        eventually(federation.model.exists)
        assert essence(federation.model) == undisturbed(federation)


def test_lost_connections_and_replies_change_nothing(federation, monkeypatch):
    federation.init(no_noise=True, rounds=6).serve()
    with Relay(federation.address, loss=0.15) as relay:
        monkeypatch.setenv("FEDSS_ADDRESS", relay.address)
        models = federation.all_take_part()
    monkeypatch.delenv("FEDSS_ADDRESS")
    assert relay.cuts > 0
    assert essence(models[0]) == undisturbed(federation)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_both_sides_go_on_after_a_full_disk(federation):
    """A limit on file size makes writes fail as a full disk does."""

    def allow(process, size):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    server = federation.init(no_noise=True).serve()
    allow(server, 4000)
    north = federation.contribute("north")
    eventually(lambda: "cannot write to its disk" in north.output())
    assert fedss.status(federation.study)["cannot_write"]
    allow(server, resource.RLIM_INFINITY)
    eventually(lambda: "Joined" in north.output())
    assert not fedss.status(federation.study)["cannot_write"]
    allow(north, 4000)
    others = [federation.contribute(site) for site in ("south", "west")]
    assert "ledger.db" in finished(north, code=74)
    model = federation.take_part("north")
    for other in others:
        finished(other)
    assert essence(model) == undisturbed(federation)
