import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fedss
from fedss.errors import Cancelled, ConnectionFailed, InputError, StillWaiting
from fedss.study.invites import Invite
from tests.federation import eventually, finished, free_address, killed

FOUR = ("north", "south", "west", "east")


def join(federation, *sites):
    for site in sites:
        with pytest.raises(StillWaiting):
            federation.take_part(site, wait=0)


def test_status_says_who_has_joined_and_who_is_awaited(federation, command):
    server = federation.init().serve()
    join(federation, "north")
    found = json.loads(command("status", "study", "--json").stdout)
    assert (found["phase"], found["joined"], found["awaited"]) == (
        "joining",
        ["north"],
        ["south", "west"],
    )
    assert found["serving"]
    join(federation, "south", "west")
    eventually(lambda: fedss.status(federation.study)["round"])
    join(federation, "south", "west")
    killed(server)
    text = command("status", "study").stdout
    assert "Round 1 of at most 3. Waiting for north to answer, since 2" in text
    assert "not running" in text


def test_a_reissued_invite_replaces_an_unused_one_only(federation, command):
    federation.init().serve()
    old = federation.folder / "old.invite"
    old.write_bytes(federation.invite("north").read_bytes())
    command("invite", "study", "--site", "north")
    with pytest.raises(ConnectionFailed, match="replaced"):
        fedss.contribute(federation.data("north"), old, home=federation.home("north"))
    join(federation, "north")
    assert "has joined" in command("invite", "study", "--site", "north", code=65).stderr
    assert federation.invite("north").stat().st_mode & 0o777 == 0o600


def test_a_study_starts_without_a_site_that_never_joined(federation, command):
    server = federation.init(sites=FOUR).serve("--exit-when-done")
    join(federation, "north")
    with pytest.raises(InputError, match="has joined"):
        fedss.start(federation.study, without=["north"])
    with pytest.raises(InputError, match="leave 1 of the sites"):
        fedss.start(federation.study, without=["south", "west", "east"])
    command("start", "study", "--without", "east")
    with pytest.raises(ConnectionFailed, match="started without"):
        federation.take_part("east")
    federation.all_take_part(FOUR[:3])
    finished(server)
    with pytest.raises(InputError, match="fixed"):
        fedss.invite(federation.study, site="east")
    with pytest.raises(InputError, match="nothing to cancel"):
        fedss.cancel(federation.study)


def test_sites_learn_of_cancelling_and_get_their_reservation_back(federation, command):
    federation.init().serve()
    waiting = federation.contribute("north")
    eventually(lambda: "Joined" in waiting.output())
    assert federation.ledger("north")["epsilon_spent"] > 1
    command("cancel", "study", "--reason", "Wrong range.\x1b[2J")
    output = finished(waiting, code=79)
    assert "Wrong range." in output
    assert "\x1b" not in output
    for site in ("north", "south"):
        with pytest.raises(Cancelled):
            federation.take_part(site)
        assert federation.ledger(site)["epsilon_spent"] == 0
        assert not list(federation.home(site).glob("*snapshot*"))


def test_a_cancelled_study_stops_waiting_for_a_site_that_withdrew(federation):
    assert fedss.status(federation.init().study)["phase"] == "draft"
    server = federation.serve("--exit-when-done")
    join(federation, "north")
    fedss.ledger(home=federation.home("north"), withdraw=fedss.status(federation.study)["study"])
    fedss.cancel(federation.study)
    eventually(lambda: "is cancelled" in server.output())
    with pytest.raises(Cancelled, match="withdrawn"):
        federation.take_part("north")
    finished(server, code=79)


def test_a_second_serve_on_one_folder_or_port_is_refused(federation, command):
    federation.init().serve()
    assert "already running" in command("serve", "study", code=1).stderr
    options = {"outcome": "y", "range": (-5, 5), "sites": "a,b,c", "address": federation.address}
    fedss.init(federation.folder / "other", public=federation.folder / "public.csv", **options)
    assert "port is in use" in command("serve", "other", code=1).stderr
    assert not (federation.folder / "other" / "invites").exists()


def test_only_the_address_and_comments_may_be_edited_after_freezing(federation, command):
    killed(federation.init().serve())
    config = federation.study / "study.toml"
    text = config.read_text("utf-8")
    config.write_text(text.replace("epsilon = 1.0", "epsilon = 2.0"), "utf-8")
    assert (
        "edited after the study was frozen (privacy)" in command("serve", "study", code=65).stderr
    )
    assert (federation.study / "study.frozen.toml").read_text("utf-8") == text
    config.write_text(
        "# A note.\n" + text.replace(federation.address, moved := free_address()), "utf-8"
    )
    federation.serve()
    assert Invite.read(federation.invite("north")).address == moved
    federation.all_take_part()


def test_ctrl_c_stops_either_side_cleanly_and_the_study_resumes(federation):
    server = federation.init().serve()
    site = federation.contribute("north")
    eventually(lambda: "Joined" in site.output())
    for process, code in [(site, 130), (server, 0)]:
        process.send_signal(signal.SIGINT)
        assert "Stopped" in finished(process, code)
    federation.serve()
    federation.all_take_part()


def test_serve_runs_from_python_in_a_thread(federation):
    federation.init()
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(fedss.serve, federation.study, exit_when_done=True, stop=stop)
        try:
            eventually(federation.invite("west").exists)
            models = federation.all_take_part()
            assert serving.result(120).read_bytes() == models[0].read_bytes()
        finally:
            stop.set()
