"""One set of rows answers a whole study, and none of them outlives it."""

from pathlib import Path
from zipfile import ZipFile

import grpc
import pytest

import fedss
from fedss.errors import ConnectionFailed, InputError, StillWaiting
from tests.client.hostile import RHO, count
from tests.federation import write_table

DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut by whole rows": lambda path: path.write_bytes(path.read_bytes()[: -48 * 10]),
    "changed": lambda path: path.write_bytes(path.read_bytes()[:-1] + b"\x01"),
}


def pause(hostile, answers):
    hostile.reply()
    hostile.ends(StillWaiting, "later", answers=answers, wait=0)


def fewer_rows(hostile):
    write_table(hostile.data, {name: cells[:50] for name, cells in hostile.rows.items()})


def test_answers_come_from_the_snapshot_whatever_becomes_of_the_file(hostile):
    pause(hostile, 0)
    hostile.data.write_text("no longer a table")
    hostile.ask(1, count(5))
    hostile.ends(answers=1)
    assert hostile.unmasked()[0] == pytest.approx(200, abs=18)
    assert not hostile.snapshots()


@pytest.mark.parametrize("damage", DAMAGES)
def test_once_a_round_is_answered_only_the_same_rows_replace_a_snapshot(hostile, damage):
    hostile.ask(1)
    pause(hostile, 1)
    DAMAGES[damage](*hostile.snapshots())
    fewer_rows(hostile)
    hostile.ask(2, count(6))
    hostile.ends(InputError, "earlier rounds", answers=1)
    write_table(hostile.data, dict(reversed(hostile.rows.items())))  # only the columns have moved
    hostile.ends(answers=2)
    assert hostile.unmasked()[0] == pytest.approx(200, abs=21)


def test_before_the_first_answer_other_rows_may(hostile):
    pause(hostile, 0)
    DAMAGES["deleted"](*hostile.snapshots())
    fewer_rows(hostile)
    hostile.ask(1, count(5))
    hostile.ends(answers=1)
    assert hostile.unmasked()[0] == pytest.approx(50, abs=18)


def test_a_run_whose_rows_another_has_replaced_does_not_answer_from_them(hostile):
    hostile.ask(1)
    task = hostile.script.pop()

    def replace_the_rows():
        DAMAGES["deleted"](*hostile.snapshots())
        fewer_rows(hostile)
        pause(hostile, 0)
        return task()

    hostile.script.append(replace_the_rows)
    hostile.ends(InputError, "Another run", answers=0)


def test_a_snapshot_that_is_cut_while_in_use_is_named(hostile):
    hostile.ask(1)
    hostile.ask(2)
    task = hostile.script.pop()
    hostile.script.append(lambda: DAMAGES["cut by whole rows"](*hostile.snapshots()) and task())
    hostile.ends(InputError, "snapshot.*damaged", answers=1)


def test_a_lost_reply_to_joining_and_then_an_error_erase_nothing(hostile):
    hostile.join_failures = [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL]
    hostile.ends(ConnectionFailed, "INTERNAL", answers=0)
    assert hostile.charged() == pytest.approx(3 * RHO)
    hostile.data.write_text("no longer a table")
    hostile.ask(1)
    hostile.ends(answers=1)


def test_a_site_that_is_turned_away_at_its_first_try_keeps_nothing(hostile):
    hostile.join_failures = [grpc.StatusCode.FAILED_PRECONDITION]
    hostile.ends(ConnectionFailed, "FAILED_PRECONDITION", answers=0)
    assert not hostile.snapshots()
    assert hostile.ledger()["studies"] == []


def test_any_later_command_removes_what_a_kill_while_joining_left(hostile):
    pause(hostile, 0)
    [used] = hostile.snapshots()
    for name in (f"{'0' * 32}.snapshot", f".{used.name}.0123456789ab.part"):
        (hostile.home / name).write_bytes(b"rows")
    hostile.ledger()
    assert hostile.snapshots() == [used]


def test_a_snapshot_that_windows_holds_open_is_removed_later(hostile, monkeypatch):
    def held(path, missing_ok):
        raise PermissionError

    pause(hostile, 0)
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.unlink", held)
        assert hostile.ledger(withdraw=hostile.terms.id)["studies"][0]["state"] == "withdrawn"
    assert hostile.snapshots()
    hostile.ledger()
    assert not hostile.snapshots()


def test_a_study_that_an_earlier_release_began_keeps_to_its_rows(tmp_path):
    with ZipFile(Path(__file__).parents[1] / "released" / "0.1.0.zip") as archive:
        archive.extractall(tmp_path)
    home = tmp_path / "homes" / "north"
    assert fedss.ledger(home=home)["epsilon_spent"] == pytest.approx(1.45, abs=0.005)
    [snapshot] = home.glob("*.snapshot")
    DAMAGES["changed"](snapshot)
    with pytest.raises(InputError, match="earlier rounds"):
        fedss.contribute(tmp_path / "rows.csv", tmp_path / "study/invites/north.invite", home=home)
