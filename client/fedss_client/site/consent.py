"""What a site agrees to unasked, and what its operator must allow first."""

from dataclasses import dataclass

from fedss.errors import Refusal
from fedss.privacy.accounting import epsilons, is_usual
from fedss_client.site import messages
from fedss_client.site.account import Account


@dataclass(frozen=True)
class Consent:
    allow_no_noise: bool
    allow_epsilon: float | None
    join_only: bool
    roster: str | None

    def check(self, account: Account) -> None:
        """Refuse before the file is read. A site that has joined has agreed to the ε."""
        entry, budget, sites = account.entry, account.terms.budget, len(account.terms.sites)
        if budget is None and not self.allow_no_noise:
            raise Refusal(messages.NO_NOISE)
        if entry.joined_at:
            if entry.roster and not (entry.cohort_hash or self.roster or self.join_only):
                raise Refusal(messages.ROSTER_NEEDED)
            return
        if self.roster:
            raise Refusal(messages.ROSTER_TOO_SOON)
        if budget is not None:
            (together, worst), allowed = epsilons(budget, sites), self.allow_epsilon
            if not (is_usual(budget, sites) if allowed is None else worst <= allowed):
                raise Refusal(messages.large_epsilon(together, worst, allowed))
        account.price_of_joining(self.join_only)
