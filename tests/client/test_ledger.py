import json
import sqlite3
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import fedss
from fedss.errors import Cancelled, InputError, Refusal, StillWaiting
from fedss.study.epsilon import rho_for
from fedss.study.terms import Terms
from fedss_client.site.account import Account, Request
from fedss_client.site.ledger import Ledger
from tests.client.hostile import terms_of
from tests.federation import eventually, finished


def terms(number, sites=3):
    return Terms.parse(terms_of([f"s{index}" for index in range(sites)], nonce=bytes([number])))


def join(account, roster=False):
    account.ask_to_join(roster)
    account.fix_rows(b"rows")
    return True


def answer(account, number):
    request = Request(number, b"q", "cells", 0.001, 2, b"cohort", frozenset(), False, b"rows")
    account.commit(request, b"words")


def test_a_new_home_has_spent_nothing(command):
    found = json.loads(command("ledger", "--json").stdout)
    assert (found["ceiling"], found["epsilon_spent"], found["studies"]) == (8, 0, [])
    command("ledger", "--set-ceiling", "2.5")
    command("ledger", "--set-ceiling", "nan", code=65)
    assert "ceiling of 2.5" in command("ledger").stdout


@pytest.mark.parametrize(
    ("sites", "roster", "charge"),
    [(3, False, 1.45), (10, False, 3.29), (50, False, 3.29), (10, True, 1)],
)
def test_the_charge_is_that_of_the_sites_own_noise_unless_it_verifies_keys(
    tmp_path, sites, roster, charge
):
    join(Account(Ledger(tmp_path), terms(0, sites), "s0"), roster)
    assert fedss.ledger(home=tmp_path)["epsilon_spent"] == pytest.approx(charge, abs=0.005)


def test_studies_that_join_at_once_cannot_pass_the_ceiling_together(tmp_path):
    fedss.ledger(home=tmp_path, set_ceiling=2.7)  # three studies cost 2.63, and four 3.08
    studies = [terms(number) for number in range(8)]

    def joins(study):
        try:
            return join(Account(Ledger(tmp_path), study, "s0"))
        except Refusal:
            return False

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(joins, studies)) == 3


def test_withdrawing_releases_what_was_not_spent_and_no_ceiling_stops_a_study_midway(tmp_path):
    quiet, busy = (Account(Ledger(tmp_path), terms(number), "s0") for number in range(2))
    for account in (quiet, busy):
        join(account)
    fedss.ledger(home=tmp_path, set_ceiling=0)
    answer(busy, 1)
    for account in (quiet, busy):
        found = fedss.ledger(home=tmp_path, withdraw=account.terms.id)
    assert [study["rho_charged"] for study in found["studies"]] == [0, 0.002]
    with pytest.raises(Refusal, match="no longer"):
        answer(busy, 2)


def test_a_withdrawn_site_does_not_join_and_a_roster_site_answers_only_when_verified(tmp_path):
    gone, careful = (Account(Ledger(tmp_path), terms(number), "s0") for number in range(2))
    gone.end("withdrawn")
    with pytest.raises(Cancelled, match="withdrawn"):
        join(gone)
    join(careful, roster=True)
    with pytest.raises(Refusal, match="verified"):
        answer(careful, 1)


def test_refusals_come_before_anything_is_sent_or_charged(federation):
    federation.init(epsilon=7).serve()
    output = finished(federation.contribute("north", "--allow-epsilon", 11), code=77)
    assert "ε = 7.00" in output
    assert "--set-ceiling" in output
    fedss.ledger(home=federation.home("south"), set_ceiling=20)
    federation.data("south").write_text("x,z,group,y\n1,<10,a,1\n")
    with pytest.raises(InputError, match="<10"):
        federation.take_part("south", allow_epsilon=11)
    assert fedss.status(federation.study)["joined"] == []
    for site in ("north", "south"):
        assert federation.ledger(site)["epsilon_spent"] == 0
        assert not list(federation.home(site).glob("*snapshot*"))


def test_a_site_that_never_got_through_keeps_no_charge_and_reads_its_file_again(federation):
    federation.init().serve().kill()
    with pytest.raises(StillWaiting):
        federation.take_part("north", wait=0)
    assert federation.ledger("north")["epsilon_spent"] == 0
    federation.data("north").write_text("x\n1\n")
    with pytest.raises(InputError):
        federation.take_part("north", wait=0)


def test_a_run_that_gives_up_takes_nothing_from_one_that_waits(federation):
    federation.init().serve().kill()
    waiting = federation.contribute("north")
    eventually(lambda: "Waiting" in waiting.output())
    with pytest.raises(StillWaiting):
        federation.take_part("north", wait=0)
    federation.serve()
    eventually(lambda: "Joined" in waiting.output())
    waiting.kill()
    federation.data("north").write_text("no longer a table")
    federation.all_take_part()
    assert federation.ledger("north")["epsilon_spent"] == pytest.approx(1.45, abs=0.005)


def test_the_model_cannot_be_copied_over_the_ledger(federation):
    federation.init().serve()
    with pytest.raises(InputError, match="would be lost"):
        federation.take_part("north", out=federation.home("north") / "ledger.db")


def test_two_processes_on_one_home_send_identical_bytes_and_are_charged_once(federation):
    server = federation.init(rounds=8).serve()
    twins = [federation.contribute("north") for _ in range(2)]
    eventually(lambda: all("Joined" in twin.output() for twin in twins))
    federation.all_take_part(["south", "west"])
    for twin in twins:  # other bytes for a round would have been refused
        assert "Round 1" in finished(twin)
    found = federation.ledger("north")
    [study] = found["studies"]
    with closing(sqlite3.connect(federation.study / "aggregator.db")) as database:
        stored = database.execute("SELECT words FROM answers WHERE site = 'north' ORDER BY round")
        assert [b64decode(sent["words"]) for sent in study["messages"]] == [w for (w,) in stored]
    assert found["epsilon_spent"] == pytest.approx(1.45, abs=0.005)
    assert sum(sent["rho"] for sent in study["messages"]) <= rho_for(1)
    assert server.poll() is None


def test_sites_that_compare_fingerprints_are_charged_the_studys_epsilon(federation):
    federation.init().serve()
    [fingerprint] = set(federation.all_take_part(join_only=True))
    assert federation.ledger("north")["studies"][0]["messages"] == []
    federation.all_take_part(roster=fingerprint)
    assert federation.ledger("north")["epsilon_spent"] == pytest.approx(1)


def test_a_ledger_from_a_newer_version_is_left_alone(tmp_path):
    Ledger(tmp_path).run("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="Upgrade"):
        fedss.ledger(home=tmp_path)


@pytest.mark.parametrize("kept", [0, 100, 8192, None], ids=["empty", "a header", "cut", "deleted"])
def test_a_ledger_that_has_lost_anything_stops_every_command(hostile, kept):
    hostile.ledger(set_ceiling=2)
    hostile.ask(1)
    hostile.ends(answers=1)
    path = hostile.home / "ledger.db"
    content = path.read_bytes()
    path.unlink() if kept is None else path.write_bytes(content[:kept])
    hostile.offer()
    for run in (hostile.ledger, hostile.contribute, hostile.ledger):
        with pytest.raises(InputError, match=r"ledger\.db is (damaged|missing).*Put back a copy"):
            run()
    path.write_bytes(content)
    assert hostile.ledger()["ceiling"] == 2


def test_the_ledger_asks_for_a_full_sync(tmp_path):
    assert Ledger(tmp_path).one("PRAGMA fullfsync") == 1
