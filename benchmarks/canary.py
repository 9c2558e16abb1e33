"""A canary audit: can an attacker tell whether one worst-case person took part?

    python -m benchmarks.canary [RUNS]

The honest sites run their own code, from a task to the masked bytes that they would send. A hostile
statistic spends a whole ε = 1 on the canary's direction, thousands of times with the canary and
without. The attacker knows all other rows, and holds the keys of every site that is not honest.
Half of the runs choose a threshold; on the rest, Clopper-Pearson limits on the two error rates give
a 95% lower bound on ε. The rows are synthetic.
"""

import io
import sys
from contextlib import ExitStack, closing, redirect_stderr
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from scipy.stats import beta

from fedss.formulas.building import columns
from fedss.privacy.budget import DELTA, MAX_RHO
from fedss.privacy.masks import Masks, new_private_key, public_key_of
from fedss.queries.query import Part, Query
from fedss.queries.statistics import Products
from fedss.queries.totals import unmasked_total
from fedss.queries.writing import query_message
from fedss.study.epsilon import rho_for
from fedss.study.terms import Terms
from fedss.tables.schema import Column
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1 import study_pb2
from fedss_client.site.account import Account
from fedss_client.site.contribution import Contributor
from fedss_client.site.ledger import Ledger
from fedss_client.site.site_rows import SiteRows

RUNS_IN_A_ROUND = 5000
# name -> sites in the first cohort, how many are honest, and how many of those are dropped
CASES = {
    "three sites, one colluding": (3, 2, 0),
    "two sites, the other colluding": (2, 1, 0),
    "ten sites, one colluding, all other honest ones dropped": (10, 9, 8),
}


def terms_for(sites):
    """With a budget that pays for all of the runs."""
    message = study_pb2.Terms(
        format_version=2,
        columns=[Column("x", (), -9, 9).to_message()],
        person="id",
        sites=[f"site-{number}" for number in range(sites)],
        rounds=100,
        budget={"rho": MAX_RHO, "delta": DELTA, "honest_sites": 9},
    )
    return Terms.parse(message.SerializeToString())


def joined(stack, terms, site, with_canary):
    rng, extra = np.random.default_rng(0), 50 * with_canary  # the canary has 50 rows
    table = {
        "x": np.append(rng.normal(size=20), [9] * extra),
        "id": [f"p{number}" for number in range(20)] + ["canary"] * extra,
    }
    ledger = stack.enter_context(closing(Ledger(Path(stack.enter_context(TemporaryDirectory())))))
    ledger.set_ceiling(1e6)
    rows = stack.enter_context(closing(SiteRows(account := Account(ledger, terms, site))))
    with redirect_stderr(io.StringIO()):
        rows.take_up(pa.table(table), None)
    account.ask_to_join(roster=False)
    rows.store()
    return account, rows


def released(case, noise_multiplier, with_canary, runs):
    """The totals, once the attacker has taken off all that it can."""
    (sites, honest, lost), totals = case, []
    terms = terms_for(sites)
    answering, dropped = terms.sites[: honest - lost], terms.sites[honest - lost : honest]
    # So huge that the canary's rows pull as hard as the clipping lets them.
    part = Part(Products(1e30 * columns(0)), 1, noise_multiplier)
    with ExitStack() as stack:
        own = [joined(stack, terms, s, with_canary and s == answering[0]) for s in answering]
        keys = {site: new_private_key() for site in terms.sites}
        keys |= {account.site: account.entry.private_key for account, _ in own}
        cohort = {site: public_key_of(key) for site, key in keys.items()}
        contributors = [Contributor(account, rows, cohort, None) for account, rows in own]
        colluders = [Masks(terms.hash, cohort, s, keys[s], dropped) for s in terms.sites[honest:]]
        for number, start in enumerate(range(0, runs, RUNS_IN_A_ROUND), 1):
            size = min(RUNS_IN_A_ROUND, runs - start)
            query = query_message(Query((part,) * size), number).SerializeToString()
            task = wire.Task(study_hash=terms.hash, query=query, dropped=dropped)
            nothing = number, sha256(query).digest(), np.zeros(size, np.int64)
            words = [contributor.answer(task).words for contributor in contributors]
            totals.append(unmasked_total(words + [masks.apply(*nothing) for masks in colluders]))
    return np.concatenate(totals)


def lower_bound(absent, present, threshold):
    """Each limit holds at 97.5%, so both do at 95%."""
    false, true = np.sum(absent > threshold), np.sum(present > threshold)
    false_rate = beta.ppf(0.975, false + 1, len(absent) - false) if false < len(absent) else 1
    true_rate = beta.ppf(0.025, true, len(present) - true + 1) if true else 0
    return np.log(max((true_rate - DELTA) / false_rate, 1))


def audit(case, noise_multiplier, runs):
    absent, present = (
        released(case, noise_multiplier, there, runs).reshape(2, -1) for there in (False, True)
    )
    candidates = np.quantile(absent[0], 1 - np.geomspace(0.5, 2 / runs, 40))
    threshold = max(candidates, key=lambda at: lower_bound(absent[0], present[0], at))
    return lower_bound(absent[1], present[1], threshold)


def main(runs=20_000):
    multiplier = (2 * rho_for(1)) ** -0.5
    print(f"95% lower bounds on a stated ε of 1; {runs:,} runs with the canary, and without")
    for name, case in CASES.items():
        print(f"  {(found := audit(case, multiplier, runs)):.2f}  {name}")
        assert found < 1
    # A site's own budget refuses many runs with so little noise.
    faulty = audit(CASES["two sites, the other colluding"], multiplier / 10, min(runs, 400))
    print(f"  {faulty:.2f}  two sites with a tenth of the noise, in 400 runs")
    assert faulty > 1


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
