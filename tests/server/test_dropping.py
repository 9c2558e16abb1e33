"""Going on without a site, and how long `serve` waits for one."""

import sqlite3
from contextlib import closing

import pytest

import fedss
from fedss.errors import Cancelled, InputError
from tests.federation import eventually, finished, killed

ROWS = {"a": 1000, "b": 1000, "c": 1000, "d": 2000, "e": 4000}


def state_of(study, name):
    return {one["name"]: one["state"] for one in fedss.status(study)["questions"]}[name]


def hold_up(federation, sites, question):
    """These sites answer until that question is open, and it then waits for them."""
    while True:
        eventually(lambda: fedss.status(federation.study)["awaited"] == sites)
        if state_of(federation.study, question) == "running":
            return
        for site in sites:
            federation.step(site)


def test_five_sites_lose_two_and_each_answer_describes_those_that_were_left(federation, command):
    study = federation.plan(sites=ROWS, rows=ROWS).study
    for name in "first", "second", "third":
        fedss.ask("table", study, name=name, columns="group")
    server = federation.serve("--exit-when-done")
    federation.step("d")
    federation.step("e")
    steady = [federation.contribute(site) for site in "abc"]
    hold_up(federation, ["d", "e"], "second")
    federation.step("d")

    assert "fedss drop" not in command("status", "study").stdout
    with closing(sqlite3.connect(study / "aggregator.db")) as database, database:
        database.execute("UPDATE rounds SET asked_at = asked_at - 7200")
    assert "fedss drop study --site e" in command("status", "study").stdout
    assert '"second" starts again' in command("drop", "study", "--site", "E").stderr
    hold_up(federation, ["d"], "third")
    killed(server)
    with pytest.raises(InputError, match="would leave 1 "):
        fedss.drop(study, site=["b", "c", "d"])
    fedss.drop(study, site="d", anyway=True)
    server = federation.serve("--exit-when-done")
    for process in [*steady, server]:
        finished(process)

    found = fedss.answers(federation.model)
    for name, sites in {"first": "abcde", "second": "abcd", "third": "abc"}.items():
        assert found[name].as_json()["questions"][name]["sites"] == list(sites)
        people = sum(ROWS[site] for site in sites)
        assert found[name].people["analysed"] == pytest.approx(people, abs=800)
    federation.serve()
    assert "stopped answering" in finished(federation.contribute("e"), code=79)
    assert not list(federation.home("e").glob("*snapshot*"))


def test_a_time_limit_drops_a_silent_site_and_two_go_on(federation):
    federation.plan(edit={"# drop_after_hours = 72": "drop_after_hours = 72"})
    fedss.ask("table", federation.study, columns="group")
    server = federation.serve()
    federation.step("west")
    sites = [federation.contribute(site) for site in ("north", "south")]
    eventually(lambda: fedss.status(federation.study)["awaited"] == ["west"])
    killed(server)
    config = federation.study / "study.toml"
    config.write_text(config.read_text("utf-8").replace("hours = 72", "hours = 1e-5"), "utf-8")
    server = federation.serve("--exit-when-done")
    for process in [*sites, server]:
        finished(process)
    assert "Dropped west" in server.output()


def test_a_drop_that_would_leave_little_budget_is_explained_first(federation):
    federation.init(rounds=1).serve()
    for site in federation.sites:
        federation.step(site)
    eventually(lambda: fedss.status(federation.study)["round"])
    with pytest.raises(InputError, match=r"little is left.*--anyway"):
        fedss.drop(federation.study, site="north")
    assert not any(site["dropped"] for site in fedss.status(federation.study)["sites"])


def test_without_noise_a_site_can_be_dropped_only_before_the_first_round(federation):
    study = federation.init(sites="abcde", no_noise=True).study
    federation.serve()
    with pytest.raises(InputError, match="has not joined"):
        fedss.drop(study, site="a")
    federation.step("a")
    fedss.drop(study, site="a")
    for site in "bcde":
        federation.step(site)
    eventually(lambda: fedss.status(study)["round"])
    with pytest.raises(InputError, match="Without noise"):
        fedss.drop(study, site="b")
    with pytest.raises(Cancelled):
        federation.take_part("a")
    assert (
        fedss.answers(federation.all_take_part("bcde")[0])["prediction"].people["analysed"] == 800
    )


def test_a_study_of_two_sites_needs_noise(federation):
    with pytest.raises(InputError, match="3 or more without noise"):
        federation.init(sites="ab", no_noise=True)
    federation.init(sites="ab", rows=2000).serve()
    people = fedss.answers(federation.all_take_part()[0])["prediction"].people
    assert people["analysed"] == pytest.approx(4000, abs=400)


def test_after_a_cancel_serve_stays_only_for_the_time_that_it_states(federation):
    server = federation.init().serve("--exit-when-done", "--linger", 0.3)
    federation.step("north")
    fedss.cancel(federation.study)
    assert "have not heard of the end: north" in finished(server, code=79)
