"""An analyst who is invited before the first `serve`. Invites are read here, and never dialled."""

import threading
from types import SimpleNamespace

import pytest

import fedss
from fedss.study.invites import DEFAULT_ADDRESS, Invite
from fedss_server.studies import coordination
from tests.federation import DICTIONARY, free_address, write_table
from tests.pools.hub import Hub


def planned(folder, **options):
    dictionary = write_table(folder / "columns.csv", DICTIONARY)
    fedss.init(folder / "hub", dictionary=dictionary, sites=["a", "b", "c"], **options)


def test_an_invite_that_outruns_serve_has_the_address_that_serve_is_given(tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda seconds: hub.serve())
        monkeypatch.setattr(coordination, "time", clock)  # `serve` starts once `invite` waits
        assert Invite.read(hub.invite("unit")).address == hub.address


@pytest.mark.parametrize("study", [False, True])
def test_with_no_serve_it_names_the_default_and_a_later_serve_corrects_it(
    tmp_path, monkeypatch, capsys, study
):
    monkeypatch.setattr(coordination, "SERVE_SECONDS", 0)
    if study:
        planned(tmp_path)
    path = fedss.invite(tmp_path / "hub", analyst="unit")
    assert (
        Invite.read(path).address == DEFAULT_ADDRESS and DEFAULT_ADDRESS in capsys.readouterr().err
    )
    (stop := threading.Event()).set()
    fedss.serve(tmp_path / "hub", modules_only=True, address=(given := free_address()), stop=stop)
    assert Invite.read(path).address == given


def test_with_no_serve_the_address_given_to_init_will_do(tmp_path, monkeypatch):
    monkeypatch.setattr(coordination, "SERVE_SECONDS", 0)
    planned(tmp_path, address="study.example.org:9000")
    invite = Invite.read(fedss.invite(tmp_path / "hub", analyst="unit"))
    assert invite.address == "study.example.org:9000"
