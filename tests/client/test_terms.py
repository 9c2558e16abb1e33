"""What a site is shown, and what it agrees to unasked."""

import re

import pytest

import fedss
from fedss.errors import InputError, Refusal, StillWaiting
from fedss.study.epsilon import rho_for
from fedss.study.terms import Terms
from fedss.tables.schema import Column
from fedss_client.site.wording import terms_text
from tests.client.hostile import SITES, UNKNOWN_FIELD, terms_of
from tests.federation import write_table

TWENTY = (*SITES, *(f"s{number}" for number in range(16)))


def shown(**fields):
    return " ".join(terms_text(Terms.parse(terms_of(**fields)), "north").split())


def derived(name, text, levels=(), low=0, high=1):
    column = Column(name, levels, low, high, declared=True)
    return {"column": column.to_message(), "expression": text}


@pytest.mark.parametrize(
    "terms",
    [
        {"rho": rho_for(7.99), "honest_sites": 1},
        {"rho": rho_for(1.01)},
        {"sites": TWENTY, "honest_sites": 10},
        {"rho": rho_for(1, 1e-5), "delta": 1e-5},
    ],
    ids=["the whole ceiling", "just over 1", "a worst case over 3.3", "a larger delta"],
)
def test_terms_past_the_usual_figures_need_consent_once(hostile, terms):
    hostile.offer(**terms)
    with pytest.raises(Refusal, match="--allow-epsilon") as refused:
        hostile.contribute()
    enough = float(re.search(r"--allow-epsilon ([\d.]*\d)", str(refused.value))[1])
    hostile.ends(Refusal, "--allow-epsilon", answers=0, allow_epsilon=enough - 0.011)
    assert (hostile.calls, hostile.charged(), hostile.snapshots()) == ([], 0, [])
    hostile.reply()
    hostile.ends(StillWaiting, "later", answers=0, allow_epsilon=enough, wait=0)
    hostile.ask(1)
    hostile.ends(answers=1)


def test_the_default_terms_need_none_however_many_sites(hostile):
    hostile.offer(sites=TWENTY)
    hostile.ends(InputError, "positive", answers=0, allow_epsilon=float("nan"))
    hostile.ends(answers=0)
    assert "Join" in hostile.calls


def test_a_study_without_noise_needs_consent_in_every_run(hostile):
    hostile.offer(no_noise=True)
    for consent in ({}, {"allow_epsilon": 99}):
        hostile.ends(Refusal, "no guarantee.*--allow-no-noise", answers=0, **consent)
        hostile.reply()
        hostile.ends(StillWaiting, "later", answers=0, allow_no_noise=True, wait=0)


@pytest.mark.parametrize(
    "content",
    [
        terms_of() + UNKNOWN_FIELD,
        terms_of() + b"\x4a\x03" + UNKNOWN_FIELD,  # inside the budget
        terms_of(where="(" * 5000 + "x > 0" + ")" * 5000),
        terms_of(where=" or ".join(["x > 0"] * 50_000)),
        terms_of(where="site == 'north'"),
        terms_of(sites=("north", "NUL", "west")),
        terms_of(sites=SITES[:2], no_noise=True),
    ],
    ids=["unknown", "unknown inside", "deep", "huge", "site", "a device", "two without noise"],
)
def test_terms_that_cannot_be_shown_or_kept_are_refused_before_any_call(hostile, content):
    hostile.offer(content=content)
    hostile.ends(InputError, None, answers=0, allow_no_noise=True)
    assert hostile.calls == []


def test_a_fault_in_the_file_says_what_the_coordinator_sees(hostile):
    hostile.data.write_text("x,z,group,y\n1,<10,a,1\n")
    hostile.ends(InputError, r"(?s)<10.*sees only that this site has not joined", answers=0)
    assert hostile.calls == []


def test_one_home_answers_a_study_under_one_name(hostile):
    content = hostile.terms.content
    hostile.ask(1)
    hostile.ends(answers=1)
    hostile.offer("south", content)
    hostile.ends(Refusal, 'as "north".*own FEDSS_HOME', answers=1)
    assert hostile.calls.count("Join") == 1


def test_the_terms_are_shown_whole():
    text = shown(
        sites=TWENTY,
        derived=[derived("ratio", "x /\n y", high=4)],
        where="x > 0 and group != 'c'",
        weights="y",
        person="patient",
        by_site=True,
        plan=[
            {"kind": "regression", "name": "main", "share": 0.5, "formula": "y ~ x"},
            {"kind": "validation", "name": "v", "share": 0.3, "outcome": "y", "model": b"m"},
        ],
        reserve=0.2,
    )
    for words in [
        ", ".join(TWENTY),
        "x (-9 to 9) z (a number, expected from -3 to 3) group (a | b | c)",
        "ratio = x / y (0 to 4)",
        "rows where x > 0 and group != 'c'",
        "Weights y",
        "calibrated weights or imputed values",
        'the same "patient"',
        "main: regression; formula y ~ x (50% of the budget)",
        "reserve of 20%",
        "must be public",
        "ε = 1.00",
        "at most 11 of the other 19 sites",
        "ε = 3.29 at worst",
        "own noised aggregates can be learnt: by anyone who holds answers by site",
        "if it is dropped",
    ]:
        assert words in text


def test_a_range_is_shown_as_it_is_enforced_and_a_dates_too():
    born = Column("born", (), 0, 365, declared=True, date=True)
    text = shown(columns=[Column("income", (), 0.1, 1234567, declared=True), born])
    assert "income (0.1 to 1234567)" in text
    assert "born (a date, 1970-01-01 to 1971-01-01," in text


def test_a_cohort_of_many_criteria_that_the_terms_allow_can_be_read(hostile):
    hostile.offer(where=" and ".join(["x > -9"] * 300))
    hostile.ask(1)
    hostile.ends(answers=1)


def test_derived_columns_are_bounded_together_too():
    long = " + ".join(["x * z"] * 150)
    with pytest.raises(InputError, match="too long together"):
        Terms.parse(terms_of(derived=[derived(f"d{n}", long) for n in range(170)]))


def test_with_a_reserve_the_rows_that_lack_the_outcome_are_checked_too(hostile):
    """A later question may read them."""
    rows = [f"{n % 9},0,a,1" for n in range(50)] + [f"{n % 9},0,other," for n in range(50)]
    hostile.data.write_text("\n".join(["x,z,group,y", *rows]))
    plan = [{"kind": "prediction", "name": "prediction", "share": 0.5, "outcome": "y"}]
    hostile.offer(plan=plan, reserve=0.5)
    hostile.ends(InputError, '"other"', answers=0)
    hostile.offer(plan=plan)
    hostile.ends(answers=0)


def test_a_site_that_goes_on_is_told_how_to_leave_a_study_that_has_gone(hostile, capsys):
    hostile.reply()
    hostile.ends(StillWaiting, "later", answers=0, wait=0)
    assert "--withdraw" not in capsys.readouterr().err
    hostile.ends(answers=0)
    assert f"--withdraw {hostile.terms.id}" in capsys.readouterr().err


def test_the_terms_say_what_two_sites_and_no_noise_give_away():
    assert "can be learnt: by the other site, which" in shown(sites=SITES[:2])
    assert "can be learnt" not in shown(format_version=1)
    assert "may recover single people" in shown(no_noise=True)
    assert "masks hide nothing" in shown(no_noise=True, by_site=True)


def test_no_name_can_pose_as_a_term():
    name = "x\n  Privacy     ε = 0.01"
    text = terms_text(Terms.parse(terms_of(columns=[Column(name, (name, "b"))])), "north")
    assert sum(line.startswith("  Privacy") for line in text.splitlines()) == 1


def test_check_shows_the_derived_columns_and_what_each_criterion_removes(hostile, command):
    dates = [Column(name, date=True) for name in ("admitted", "left")]
    hostile.offer(
        columns=[Column("age", (), 0, 110, declared=True), *dates],
        derived=[
            derived("stay", "days(admitted, left)", high=30),
            derived("old", "age >= 75", ("no", "yes")),
        ],
        where="age >= 18 and stay > 1",
    )
    rows = {
        "age": [17, "", 40, 80, 90, 30],
        "admitted": ["2020-01-10"] * 6,
        "left": [*("2020-01-" + day for day in ("12", "14", "05", "11", "20")), "2020-06-01"],
    }
    write_table(hostile.data, rows)
    found = fedss.check(hostile.data, hostile.invite)
    assert found["derived"] == {
        "stay": {"missing": 1, "mean": (2 + 4 + 1 + 10 + 30) / 5, "negative": 1, "outside": 1},
        "old": {"missing": 1, "levels": {"no": 3, "yes": 2}},
    }
    assert [list(one.values())[1:] for one in found["criteria"]] == [[2, 1, 4], [2, 1, 2]]
    text = command("check", "--data", hostile.data, "--invite", hostile.invite).stdout
    assert '"stay" is negative in 1 row' in text
    assert re.search(r"age >= 18 +2 +1 +4", text)
    assert hostile.calls == []
