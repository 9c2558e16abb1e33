"""One site's part in one study: what it may still answer, and what it is charged."""

import math
import secrets
import time
from dataclasses import dataclass
from typing import Any

from fedss.errors import Cancelled, InputError, Refusal
from fedss.privacy.accounting import epsilon_of
from fedss.privacy.masks import new_private_key
from fedss.study.terms import Terms
from fedss_client.site import messages
from fedss_client.site.ledger import Ledger
from fedss_client.site.ledger_format import Answer, Entry

_OWN = "study = ? AND site = ?"


@dataclass(frozen=True)
class Request:
    """A round as it is asked, and what the site would answer it from."""

    round: int
    query_hash: bytes
    asked: str  # the statistics' names
    cost: float  # ρ with the noise of `honest` sites, against the study's budget
    honest: int
    cohort_hash: bytes
    dropped: frozenset[str]
    verified: bool  # the first cohort has the fingerprint that the operator gave
    rows_digest: bytes


class Account:
    """Opening it makes the site's keys, once."""

    def __init__(self, ledger: Ledger, terms: Terms, site: str) -> None:
        self.ledger, self.terms, self.site = ledger, terms, site
        self._key = terms.hash, site
        ledger.run(
            "INSERT OR IGNORE INTO studies VALUES (?,?,?,?,?, 0, 0, NULL, NULL, NULL, '', NULL, 0)",
            *(*self._key, terms.content, new_private_key(), secrets.token_hex(32)),
        )

    @property
    def entry(self) -> Entry:
        return Entry(*self.ledger.run(f"SELECT * FROM studies WHERE {_OWN}", *self._key)[0])

    def answers(self, round_number: int | None = None) -> list[Answer]:
        statement = f"SELECT * FROM answers WHERE {_OWN} AND round = coalesce(?, round)"
        rows = self.ledger.run(f"{statement} ORDER BY round", *self._key, round_number)
        return [Answer(*row[2:]) for row in rows]

    def price_of_joining(self, roster: bool) -> float:
        """ρ with this site's noise alone; or with the cohort's, where its keys are verified."""
        # Under two names the same people could count twice, which costs four times as much.
        statement = """SELECT site FROM studies WHERE study = ? AND site != ? AND joined_at
            AND (ended IS NULL OR cohort_hash IS NOT NULL)"""
        if other := self.ledger.one(statement, *self._key):
            raise Refusal(messages.SECOND_NAME.format(other=other, site=self.site))
        if (budget := self.terms.budget) is None:
            return 0
        price = budget.rho if roster else budget.rho_alone(len(self.terms.sites))
        before, ceiling = self.ledger.charged - self.entry.charge, self.ledger.ceiling
        if (after := epsilon_of(before + price)) > ceiling:
            raise Refusal(messages.past_ceiling(epsilon_of(before), after, ceiling))
        return price

    def ask_to_join(self, roster: bool) -> None:
        """Reserve the whole study's cost first, since the reply may be lost."""
        with self.ledger.transaction():
            if (entry := self.entry).ended not in (None, "done"):
                raise Cancelled(messages.OVER.format(entry.ended))
            if not entry.joined_at:
                price = self.price_of_joining(roster)
                self._set(charge=price, roster=roster, joined_at=time.time())
            self._set(join_tries=entry.join_tries + 1)

    def turned_away(self) -> bool:
        """Undo `ask_to_join`, unless another try may have got through."""
        with self.ledger.transaction():
            if only := self.entry.join_tries == 1 and not self.entry.cohort_hash:
                self._set(charge=0, joined_at=None, rows_digest=None, join_tries=0)
        return only

    def fix_rows(self, digest: bytes) -> None:
        """The rows may change until the first answer, and never after."""
        with self.ledger.transaction():
            if self.entry.cohort_hash and digest != self.entry.rows_digest:
                raise InputError(messages.OTHER_ROWS)
            self._set(rows_digest=digest)

    def is_new(self, request: Request) -> bool:
        """Whether the round has no answer yet. Refuse one that the terms do not allow."""
        with self.ledger.transaction():
            entry, stored = self.entry, self.answers(request.round)
            statement = f"SELECT count(*), max(round), total(cost) FROM answers WHERE {_OWN}"
            [(count, last, spent)] = self.ledger.run(statement, *self._key)
        if entry.ended or not entry.joined_at:
            raise Refusal("this site is no longer in the study")
        if stored and stored[0].query_hash != request.query_hash:
            raise Refusal(f"it repeats round {request.round} with another query")
        if stored:
            return False
        if entry.cohort_hash not in (None, request.cohort_hash):
            raise Refusal("the cohort has changed since an earlier round")
        if not request.dropped.issuperset(entry.dropped.splitlines()):
            raise Refusal("its cohort has grown again: a site that was dropped is back")
        if entry.roster and not (request.verified or entry.cohort_hash):
            raise Refusal("its cohort has not been verified with --roster")
        if request.round <= (last or 0):
            raise Refusal(f"it asks for round {request.round}, which is not after {last or 0}")
        if count >= self.terms.rounds:
            raise Refusal(f"it asks for round {request.round}, after all {count} were answered")
        if self.terms.budget and not spent + request.cost <= self.terms.budget.rho:
            raise Refusal("it asks for too little noise: the cost would pass the study's budget")
        if request.rows_digest != entry.rows_digest:
            raise InputError(messages.ROWS_REPLACED)
        return True

    def commit(self, request: Request, words: bytes) -> None:
        """Store an answer before it is sent. If another process was first, its bytes stand."""
        with self.ledger.transaction():
            if self.is_new(request):
                values = request.round, request.query_hash, request.asked, request.cost, words
                statement = "INSERT INTO answers VALUES (?,?,?,?,?,?,?,?,?)"
                self.ledger.run(statement, *self._key, *values, time.time(), request.honest)
                self._set(cohort_hash=request.cohort_hash, dropped="\n".join(request.dropped))
                self._set(charge=self._charge(request.honest))

    def end(self, how: str) -> None:
        """The first ending stands. What was not spent is released, and nothing more is answered."""
        with self.ledger.transaction():
            if not self.entry.ended:
                self._set(ended=how, charge=self._charge(0), rows_digest=None)

    def _charge(self, honest: int) -> float:
        """Each answer's cost times its h, and the rest of the budget times `honest`.

        h never rises, so no later answer can cost more. With verified keys, each h counts as 1.
        """
        if (budget := self.terms.budget) is None:
            return 0
        most = 1 if self.entry.roster else budget.honest(len(self.terms.sites))
        costs = self.ledger.run(f"SELECT cost, honest FROM answers WHERE {_OWN}", *self._key)
        rest = budget.rho - math.fsum(cost for cost, _ in costs)
        spent = math.fsum(cost * min(h or most, most) for cost, h in costs)
        return spent + rest * min(honest, most)

    def _set(self, **values: Any) -> None:
        changes = ", ".join(f"{column} = ?" for column in values)
        self.ledger.run(f"UPDATE studies SET {changes} WHERE {_OWN}", *values.values(), *self._key)
