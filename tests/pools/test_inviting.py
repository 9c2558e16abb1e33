"""An analyst who is invited before the first `serve`. Invites are read here, and never dialled."""

from types import SimpleNamespace

import pytest

import fedss
from fedss.errors import InputError
from fedss.study.invites import Invite
from fedss_server.studies import coordination
from tests.federation import DICTIONARY, write_table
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
def test_with_no_serve_the_default_address_is_never_assumed(tmp_path, monkeypatch, study):
    monkeypatch.setattr(coordination, "SERVE_SECONDS", 0)
    if study:
        planned(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=r"address is not known.* Start `fedss serve`"):
        fedss.invite(tmp_path / "hub", analyst="unit")
    assert sorted(tmp_path.rglob("*")) == before


def test_with_no_serve_the_address_given_to_init_will_do(tmp_path, monkeypatch):
    monkeypatch.setattr(coordination, "SERVE_SECONDS", 0)
    planned(tmp_path, address="study.example.org:9000")
    invite = Invite.read(fedss.invite(tmp_path / "hub", analyst="unit"))
    assert invite.address == "study.example.org:9000"
