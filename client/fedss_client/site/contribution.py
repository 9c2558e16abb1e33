"""What leaves a site, top to bottom. Everything that the aggregator sends is hostile input."""

from collections.abc import Sequence
from hashlib import sha256

from google.protobuf.message import DecodeError

from fedss import limits
from fedss.errors import InputError, Refusal
from fedss.privacy.masks import Cohort, Masks, cohort_hash, fingerprint, public_key_of
from fedss.privacy.noise import add_noise, query_cost
from fedss.queries.features import Features
from fedss.queries.query import Query
from fedss.queries.snapshot import Snapshot
from fedss.v1 import aggregator_pb2 as wire
from fedss.v1 import query_pb2
from fedss_client.site.ledger import Account, Answer


def checked_cohort(account: Account, task: wire.Task) -> Cohort:
    terms, members = account.terms, task.cohort
    if task.study_hash != terms.hash:
        raise Refusal("it is running another study than the one in the invite")
    if not limits.MIN_SITES <= len(members) <= len(terms.sites):
        raise Refusal(f"its cohort has {len(members)} sites, not 3 to {len(terms.sites)}")
    cohort = {member.name: member.public_key for member in members}
    if len(set(cohort.values())) != len(members) or not cohort.keys() <= set(terms.sites):
        raise Refusal(
            "its cohort repeats a site or a key, or has a site that the terms do not name"
        )
    if cohort.get(account.site) != public_key_of(account.entry.private_key):
        raise Refusal("its cohort does not hold this site's own key")
    if any(len(key) != 32 for key in cohort.values()):
        raise Refusal("a key in its cohort has the wrong length")
    return cohort


class Contributor:
    """Answers one cohort's queries from one snapshot."""

    def __init__(self, account: Account, snapshot: Snapshot, cohort: Cohort, roster: str | None):
        terms, entry = account.terms, account.entry
        if (roster or entry.roster) and roster != fingerprint(terms.hash, cohort):
            raise Refusal(
                "its cohort does not have the fingerprint given with --roster; check your typing"
            )
        self._account, self._snapshot, self._terms = account, snapshot, terms
        self._verified = roster is not None
        self._cohort_hash = cohort_hash(terms.hash, cohort)
        self._masks = Masks(terms.hash, cohort, account.site, entry.private_key)
        self._honest = terms.budget.honest(len(cohort)) if terms.budget else None
        self.features: Features | None = None

    def answer(self, task: wire.Task) -> Answer:
        """Only bytes read back from the ledger are sent, so a retry never draws fresh noise."""
        if task.cohort or task.study_hash != self._terms.hash:
            cohort = checked_cohort(self._account, task)
            if cohort_hash(self._terms.hash, cohort) != self._cohort_hash:
                raise Refusal("the cohort has changed since an earlier round")
        number, query = self._read(task)
        query_hash = sha256(task.query).digest()
        if not self._account.answers(number):
            fresh = self._fresh(number, query_hash, query)
            self._account.commit(fresh, self._cohort_hash, verified=self._verified)
        [stored] = self._account.answers(number)
        if stored.query_hash != query_hash:
            raise Refusal(f"it repeats round {number} with another query")
        return stored

    def _fresh(self, number: int, query_hash: bytes, query: Query) -> Answer:
        if self._honest is None:  # the site has opted in to a study without noise
            cost, sums = 0.0, self._snapshot.sums(query)
        else:
            if query.features is not None and query.features.unrounded:
                raise Refusal("it asks for features off the grid, which noise cannot cover")
            cost = query_cost(query, self._honest)
            sums = add_noise(self._snapshot.sums(query), query, self._honest)
        asked = _names([part.statistic.field for part in query.parts])
        return Answer(number, query_hash, asked, cost, self._masks.apply(number, query_hash, sums))

    def _read(self, task: wire.Task) -> tuple[int, Query]:
        columns = self._terms.schema.predictors
        try:
            if len(task.query) > limits.MAX_REQUEST_BYTES:
                raise InputError("it is too large")
            message = query_pb2.Query.FromString(task.query)
            if task.features:
                self.features = Features.parse(task.features, columns)
            features = self.features if message.features_hash else None
            if message.features_hash != (b"" if features is None else features.hash):
                raise InputError("its features are missing, or are not the ones that it names")
            if features is not None and not len(features):
                raise InputError("it has an empty set of features")
            return message.round, Query.from_message(message, columns, features)
        except (DecodeError, InputError) as error:
            raise Refusal(f"its query is malformed: {str(error).rstrip('.')}") from None


def _names(statistics: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(statistics))
