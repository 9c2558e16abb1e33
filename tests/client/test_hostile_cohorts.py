"""Whoever is said to be in the cohort, or lost from it, the noise that remains is enough."""

import pytest

from fedss.errors import Cancelled, Refusal, StillWaiting
from fedss.privacy.accounting import epsilon_of
from fedss.privacy.masks import fingerprint, new_private_key, public_key_of
from tests.client.hostile import COST, ENOUGH, RHO, SITES, count, without, zeros

TEN = (*SITES, *"abcdef")


@pytest.mark.parametrize(
    "cohort",
    [
        without("south", "west", "east"),
        without("north"),
        lambda real: real | {"north": public_key_of(new_private_key())},
        lambda real: without("east")(real) | {"stranger": real["east"]},
        lambda real: real | {"east": real["west"]},
        lambda real: real | {"east": bytes(32)},
    ],
    ids=["one", "without us", "our key swapped", "a stranger", "a key twice", "a null key"],
)
def test_an_unsound_cohort_is_refused(hostile, cohort):
    hostile.ask(1, cohort=cohort)
    hostile.ends(Refusal, "cohort|key", answers=0)


@pytest.mark.parametrize("terms", [{"no_noise": True}, {"format_version": 1}])
def test_without_noise_or_under_old_terms_three_sites_stay_to_the_end(hostile, terms):
    hostile.offer(**terms)
    hostile.ask(1, cohort=without("west", "east"))
    hostile.ends(Refusal, "cohort of 2 is too small", answers=0, allow_no_noise=True)
    hostile.ask(1)
    hostile.ask(2, dropped=["east"])
    hostile.ends(Refusal, "drops a site", answers=1, allow_no_noise=True)


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ({}, "grown again"),
        ({"dropped": ["west"]}, "grown again"),
        ({"dropped": ["east", "west", "south"]}, "cohort of 1 is too small"),
        ({"dropped": ["east", "north"]}, "drops this site"),
        ({"dropped": ["east", "stranger"]}, "never in the cohort"),
        ({"cohort": without("east")}, "cohort has changed"),
        (
            {
                "dropped": ["east"],
                "cohort": lambda real: real | {"west": public_key_of(bytes(range(32)))},
            },
            "cohort has changed",
        ),
    ],
)
def test_a_cohort_only_shrinks_within_a_run_and_between_runs(hostile, later, cause):
    hostile.ask(1, dropped=["east"])
    for _ in range(2):
        hostile.ask(2, **later)
        hostile.ends(Refusal, cause, answers=1)


def test_sites_that_are_shown_different_cohorts_yield_nothing(hostile):
    """The other sites are given views that differ from north's, some with another h."""
    hostile.offer(sites=TEN, honest_sites=9)
    hostile.ask(1, dropped=TEN[3:])
    hostile.ends(answers=1)
    assert hostile.unmasked(dropped=TEN[3:]) is not None
    assert hostile.unmasked(cohort=without(*TEN[3:])) is None
    assert hostile.unmasked(cohort=without("f"), dropped=TEN[3:-1]) is None
    assert hostile.unmasked(dropped=TEN[2:]) is None
    assert hostile.unmasked(dropped=TEN[4:]) is None


@pytest.mark.parametrize(("lost", "honest"), [(1, 2), (2, 1), (8, 1)])
def test_each_dropped_site_is_taken_for_an_honest_one(hostile, lost, honest):
    """Three of ten are honest. With two dropped, north alone must add all of the noise."""
    hostile.offer(sites=TEN, honest_sites=3)
    hostile.ask(1, zeros(), dropped=TEN[1 : 1 + lost])
    hostile.ends(answers=1)
    noise = hostile.unmasked(dropped=TEN[1 : 1 + lost])
    assert noise.var() == pytest.approx(ENOUGH**2 / honest, rel=0.11)  # 5.5 standard errors


def test_each_of_two_sites_adds_all_of_the_noise(hostile):
    hostile.offer(sites=SITES[:2])
    hostile.ask(1, zeros())
    hostile.reply()
    hostile.ends(StillWaiting, "later", answers=1, wait=0)
    assert hostile.unmasked().var() == pytest.approx(ENOUGH**2, rel=0.11)
    assert hostile.ledger()["epsilon_spent"] == pytest.approx(1)


def test_a_claimed_loss_buys_no_round_twice(hostile):
    hostile.ask(1, count(6))
    hostile.ask(1, count(6), dropped=["east"])
    hostile.ask(2, count(6), dropped=["east"])
    hostile.ends(Refusal, "budget", answers=2)
    assert hostile.answers[0].words == hostile.answers[1].words


def test_the_charge_follows_the_real_cohort_and_ends_as_what_was_spent(hostile):
    started = without(*TEN[4:])
    hostile.offer(sites=TEN)
    charges = []
    for number, dropped in enumerate([None, [], ["east"], ["east", "west"]]):
        if number:
            hostile.ask(number, cohort=started, dropped=dropped)
        hostile.reply()
        hostile.ends(StillWaiting, "later", answers=number, wait=0)
        charges.append(hostile.charged())
    assert charges == pytest.approx([9 * RHO, 3 * RHO, 2 * RHO + COST, RHO + 3 * COST])
    hostile.ends(answers=3)
    assert hostile.ledger()["epsilon_spent"] == pytest.approx(epsilon_of((3 + 2 + 1) * COST))


def test_swapped_keys_are_refused_under_a_roster_and_a_drop_needs_no_second_call(hostile):
    def swapped(real):
        return real | {"east": public_key_of(bytes(range(32)))}

    hostile.ask(1, cohort=swapped)
    shown = hostile.contribute(join_only=True)
    by_phone = fingerprint(hostile.terms.hash, hostile.cohort)
    assert shown != by_phone
    assert hostile.charged() == pytest.approx(RHO)
    for lie in (swapped, without("east")):
        hostile.ask(1, cohort=lie)
        hostile.ends(Refusal, "fingerprint", answers=0, roster=by_phone)
    hostile.ends(Refusal, "--roster", answers=0)
    hostile.ask(1)
    hostile.ask(2, dropped=["east"])
    hostile.reply()
    hostile.ends(StillWaiting, "later", answers=2, wait=0, roster=by_phone.lower())
    hostile.ask(3, dropped=["east", "west"], cohort=swapped)
    hostile.ends(Refusal, "cohort has changed", answers=2)
    hostile.ask(3, dropped=["east", "west"])
    hostile.ends(Cancelled, "Enough", answers=3)
    assert hostile.charged() == pytest.approx(3 * COST)
