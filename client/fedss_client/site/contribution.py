"""What leaves a site, top to bottom. Everything that the aggregator sends is hostile input."""

from functools import lru_cache, partial
from hashlib import sha256

from fedss.errors import InputError, Refusal
from fedss.privacy.masks import Cohort, Masks, cohort_hash, fingerprint, public_key_of
from fedss.privacy.noise import add_noise, query_cost
from fedss.queries.features import Features
from fedss.queries.footprint import is_large
from fedss.queries.query import Query
from fedss.queries.reading import parse_query
from fedss.queries.snapshot import Snapshot
from fedss.v1 import aggregator_pb2 as wire
from fedss_client.site.account import Account, Request
from fedss_client.site.ledger_format import Answer
from fedss_client.site.site_rows import SiteRows


def checked_cohort(account: Account, task: wire.Task) -> Cohort:
    """The first cohort, which every task names."""
    terms, cohort = account.terms, {member.name: member.public_key for member in task.cohort}
    if task.study_hash != terms.hash:
        raise Refusal("it is running another study than the one in the invite")
    if len(set(cohort.values())) != len(task.cohort) or not cohort.keys() <= set(terms.sites):
        raise Refusal("its cohort repeats a site or a key, or has one that the terms do not name")
    if cohort.get(account.site) != public_key_of(account.entry.private_key):
        raise Refusal("its cohort does not hold this site's own key")
    if any(len(key) != 32 for key in cohort.values()):
        raise Refusal("a key in its cohort has the wrong length")
    return cohort


class Contributor:
    """Answers the queries of one first cohort, from one snapshot."""

    def __init__(self, account: Account, rows: SiteRows, cohort: Cohort, roster: str | None):
        terms, key = account.terms, account.entry.private_key
        if roster and roster != fingerprint(terms.hash, cohort):
            raise Refusal("its cohort does not have the fingerprint given with --roster")
        self._account, self._terms, self._cohort, self._roster = account, terms, cohort, roster
        self._snapshot, self._rows_digest = rows.snapshot(), rows.digest
        self._masks = lru_cache(1)(partial(Masks, terms.hash, cohort, account.site, key))
        self.features: Features | None = None

    def answer(self, task: wire.Task) -> Answer:
        """Only bytes read back from the ledger are sent, so a retry never draws fresh noise."""
        budget, dropped = self._terms.budget, self._dropped(task)
        try:
            masks, (number, query) = self._masks(dropped), self._read(task)
        except InputError as error:
            raise Refusal(f"its task is malformed: {error}") from None
        honest = budget.honest(len(self._cohort), len(dropped)) if budget else 0
        request = Request(
            round=number,
            query_hash=sha256(task.query).digest(),
            asked=", ".join(sorted({type(p.statistic).__name__.lower() for p in query.parts})),
            cost=query_cost(query.multipliers, honest) if budget else 0,
            honest=honest,
            cohort_hash=cohort_hash(self._terms.hash, self._cohort),
            dropped=dropped,
            verified=self._roster is not None,
            rows_digest=self._rows_digest,
        )
        if self._account.is_new(request):  # first, so that a refusal's time tells of no row
            sums = self._snapshot.total(Snapshot.sums, query, large=is_large(query))
            if budget:  # or else the site has opted in to a study without noise
                sums = add_noise(query.split(sums), query.multipliers, honest)
            self._account.commit(request, masks.apply(number, request.query_hash, sums))
        return self._account.answers(number)[0]

    def _dropped(self, task: wire.Task) -> frozenset[str]:
        terms, cohort, dropped = self._terms, self._cohort, frozenset(task.dropped)
        named_again = task.cohort or task.study_hash != terms.hash
        if named_again and checked_cohort(self._account, task) != cohort:
            raise Refusal("the cohort has changed since an earlier round")
        if dropped and not terms.allows_drops:
            raise Refusal("it drops a site, which these terms do not allow")
        if not dropped <= cohort.keys() - {self._account.site}:
            raise Refusal("it drops this site, or one that was never in the cohort")
        if (left := len(cohort) - len(dropped)) < (fewest := terms.fewest_sites):
            raise Refusal(f"its cohort of {left} is too small: the terms need {fewest} sites")
        return dropped

    def _read(self, task: wire.Task) -> tuple[int, Query]:
        columns = self._terms.columns
        message = parse_query(task.query, columns, self._terms.format_version)
        if task.features:
            self.features = Features.parse(task.features, columns)
        features = self.features if message.features_hash else None
        if message.features_hash != (b"" if features is None else features.hash):
            raise InputError("its features are missing, or are not the ones that it names")
        if features is not None and not len(features):
            raise InputError("it has an empty set of features")
        if features is not None and features.unrounded and self._terms.budget:
            raise InputError("it asks for features off the grid, which noise cannot cover")
        return message.round, Query.from_message(message, len(columns), features)
