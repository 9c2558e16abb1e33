import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedss.errors import InputError
from fedss.privacy.masks import Masks, fingerprint, public_key_of
from fedss.queries.totals import unmasked_total

STUDY, QUERY = b"s" * 32, b"q" * 32
KEYS = {f"site-{number}": bytes([number + 1]) * 32 for number in range(8)}


def cohort_of(size):
    return {name: public_key_of(KEYS[name]) for name in list(KEYS)[:size]}


def masked(site, sums, *, size=3, study=STUDY, number=1, query=QUERY, dropped=()):
    masks = Masks(study, cohort_of(size), site, KEYS[site], dropped)
    return masks.apply(number, query, np.array(sums, np.int64))


@given(
    st.lists(
        st.lists(st.integers(-(2**60), 2**60 - 1), min_size=3, max_size=3), min_size=3, max_size=8
    )
)
def test_masks_cancel_only_over_the_whole_cohort(rows):
    sent = [masked(site, sums, size=len(rows)) for site, sums in zip(KEYS, rows, strict=False)]
    assert unmasked_total(sent).tolist() == [sum(column) for column in zip(*rows, strict=True)]
    for absent in range(len(sent)):
        assert unmasked_total(sent[:absent] + sent[absent + 1 :]) is None


@pytest.mark.parametrize(
    "other", [{"study": b"t" * 32}, {"size": 4}, {"number": 2}, {"query": b"r" * 32}]
)
def test_a_site_that_was_shown_something_else_spoils_the_total(other):
    sent = [masked("site-0", [5], **other), masked("site-1", [5]), masked("site-2", [5])]
    assert unmasked_total(sent) is None
    assert sum(int.from_bytes(words[:8], "little") for words in sent) % 2**64 != 15


@given(st.permutations(list(KEYS)), st.integers(1, 6))
def test_the_masks_of_those_who_are_left_cancel(names, lost):
    sent = [masked(site, [1], size=8, dropped=names[:lost]) for site in names[lost:]]
    assert unmasked_total(sent).tolist() == [8 - lost]


@pytest.mark.parametrize("view", [{"size": 3}, {"size": 5, "dropped": ["site-3", "site-4"]}])
def test_the_same_sites_reached_by_another_way_do_not_cancel(view):
    """Their h may differ, so that together they would add too little noise."""
    sent = [masked(f"site-{number}", [5], size=4, dropped=["site-3"]) for number in (1, 2)]
    assert unmasked_total([*sent, masked("site-0", [5], **view)]) is None


def test_masked_zeros_look_uniform():
    counts = np.bincount(np.frombuffer(masked("site-1", [0] * 20_000), np.uint8))
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("key", [bytes(32), b"short"])
def test_a_key_that_would_give_a_known_secret_is_refused(key):
    with pytest.raises(InputError, match="X25519"):
        Masks(STUDY, cohort_of(3) | {"site-2": key}, "site-0", KEYS["site-0"])


def test_the_fingerprint_covers_the_study_and_every_key_in_any_order():
    cohort = cohort_of(3)
    assert fingerprint(STUDY, dict(reversed(cohort.items()))) == fingerprint(STUDY, cohort)
    swapped = cohort | {"site-2": public_key_of(KEYS["site-7"])}
    found = {fingerprint(STUDY, cohort), fingerprint(QUERY, cohort), fingerprint(STUDY, swapped)}
    assert len(found) == 3


def test_another_spelling_of_a_key_does_not_unmask_the_site_between():
    north, west = KEYS["site-0"], public_key_of(KEYS["site-1"])
    twin = west[:31] + bytes([west[31] ^ 0x80])  # X25519 ignores the top bit
    cohort = {"east": twin, "north": public_key_of(north), "west": west}
    words = Masks(bytes(32), cohort, "north", north).apply(1, bytes(32), np.zeros(4, np.int64))
    assert np.frombuffer(words, "<u8").all()
