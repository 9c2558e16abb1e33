"""A study's folder that has lost something, is put back from a backup, or met a wrong clock."""

import shutil
import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

import fedss
from fedss.errors import InputError
from fedss_server import authority
from tests.federation import eventually, finished, killed


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return {path: path.read_bytes() for path in files}


def test_a_folder_that_lost_its_database_is_refused_and_a_backup_catches_up(federation):
    server = federation.init(rounds=8).serve()
    study, store = federation.study, federation.study / "aggregator.db"
    sites = [federation.contribute(site) for site in federation.sites[:2]]
    eventually(lambda: len(fedss.status(study)["joined"]) == 2)
    federation.step("west")
    killed(server)
    backup = shutil.copy(store, federation.folder / "backup")  # the one file is enough
    server = federation.serve()
    before = fedss.status(study)["round"]
    eventually(lambda: federation.step("west") or fedss.status(study)["round"] > before)
    killed(server)
    shutil.copy(backup, store)  # the sites are ahead of it now
    server = federation.serve("--exit-when-done")
    federation.take_part("west")
    for process in [*sites, server]:
        finished(process)

    model = federation.model.read_bytes()
    for loss, cause in [
        (lambda: store.write_bytes(b""), "it is empty"),
        (store.unlink, r"north\.invite comes from .* is missing"),
        (lambda: shutil.rmtree(study / "invites"), r"model\.fedss comes from"),
    ]:
        loss()
        before = contents(study)
        for verb in fedss.serve, fedss.status, lambda study: fedss.invite(study, analyst="unit"):
            with pytest.raises(InputError, match=cause + ".* backup"):
                verb(study)
        assert contents(study) == before
    data = [federation.data(site) for site in federation.sites]
    assert fedss.simulate(study, data=data).name == "simulated.fedss"
    assert federation.model.read_bytes() == model
    federation.model.replace(study / "simulated.fedss")
    with pytest.raises(InputError, match="not a simulated model"):
        fedss.simulate(study, data=data)


def test_a_certificate_holds_whatever_the_clock_says():
    identity = authority.new_identity()
    for text in identity.authority, identity.certificate:
        found = x509.load_pem_x509_certificate(text.encode())
        assert (found.not_valid_before_utc.year, found.not_valid_after_utc.year) == (1950, 9999)


def test_an_authority_made_by_a_fast_clock_is_replaced(federation, monkeypatch):
    def served_with_a_dated_one(server):
        killed(server)
        with closing(sqlite3.connect(federation.study / "aggregator.db")) as database, database:
            statement = "UPDATE server SET authority = ?, certificate = ?, key = ?"
            database.execute(statement, list(vars(authority.new_identity()).values()))
        return federation.serve()

    server = federation.init().serve()
    monkeypatch.setattr(authority, "VALID_FROM", datetime.now(UTC) + timedelta(days=335))
    monkeypatch.setattr(authority, "VALID_UNTIL", datetime.now(UTC) + timedelta(days=4015))
    server = served_with_a_dated_one(server)
    assert "Earlier invites are void" in server.output()
    federation.step("north")
    assert fedss.status(federation.study)["joined"] == ["north"]
    server = served_with_a_dated_one(server)
    assert "give --renew-certificate" in server.output()
    killed(server)
    federation.serve("--renew-certificate")
    federation.all_take_part()


def test_sigterm_stops_serve_cleanly_while_sites_wait(federation):
    server = federation.init().serve()
    for site in [federation.contribute(site) for site in federation.sites[:2]]:
        eventually(lambda site=site: "Joined" in site.output())
    server.send_signal(signal.SIGTERM)
    assert "Stopped" in finished(server)
