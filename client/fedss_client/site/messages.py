"""What a site says when it stops. These only word a decision that was made elsewhere."""

from fedss.study.epsilon import rounded_up

NO_NOISE = (
    "This study adds no noise, so it gives no guarantee: anyone who holds its answers may recover "
    "single people, and a lying aggregator could reconstruct single rows. Nothing was sent. If "
    "your privacy officer agrees, run again with --allow-no-noise."
)
SECOND_NAME = (
    'This FEDSS_HOME has joined the study as "{other}", so it does not join as "{site}": people in '
    "both files would be less protected than the terms say. Nothing was sent. If the two sites "
    "hold different people, give each its own FEDSS_HOME."
)
ROSTER_TOO_SOON = "This site has not joined. Run with --join-only first, then --roster."
ROSTER_NEEDED = (
    "This site joined with --join-only, so it answers only a cohort that it has verified. "
    "Compare the fingerprint with the other sites, and give it with --roster."
)
OTHER_ROWS = (
    "This site's snapshot is gone or damaged, and the rows just read cannot be shown to be those "
    "that the earlier rounds were answered from. Nothing was sent. Put back the snapshot, or give "
    "the same table, in the same order and with the same map. Otherwise withdraw with `fedss "
    "ledger --withdraw`, and tell the coordinator."
)
LOST_LEDGER = (
    "It held the privacy that this site has spent, so fedss does not start again from nothing. "
    "Put back a copy made after the site's last answer. Without one, tell your privacy officer, "
    "and use a new FEDSS_HOME with a ceiling that allows for what was spent."
)
NOT_JOINED = "Nothing was sent. The coordinator sees only that this site has not joined."
ROWS_REPLACED = "Another run has replaced this site's snapshot. Run the same command again."
OVER = "This site's part in the study is over ({}), with no model."
REFUSED = (
    "This site refuses what the aggregator sent: {}. Nothing was sent in reply. If that is no slip "
    "of your own, tell the coordinator and your privacy officer; `fedss ledger --withdraw` leaves "
    "the study."
)
GIVE_UP = "To give up this study, run `fedss ledger --withdraw {}`."
ENDED = {"cancelled": "The study is cancelled.", "dropped": "This site is dropped from the study."}


def large_epsilon(together: float, worst: float, allowed: float | None) -> str:
    limit = "a site accepts unasked" if allowed is None else "--allow-epsilon allows"
    return (
        f"This study has ε = {together:.2f}, and {worst:.2f} at worst, which is more than {limit}. "
        "Nothing was sent or charged. Ask the coordinator for a smaller ε, or, if your privacy "
        f"officer agrees, run again with --allow-epsilon {rounded_up(worst):g}."
    )


def past_ceiling(before: float, after: float, ceiling: float) -> str:
    return (
        f"This study would take the site's total from ε = {before:.2f} to {after:.2f}, past its "
        f"ceiling of {ceiling:g}. Nothing was sent or charged. Ask the coordinator for a smaller "
        "ε, or, if your privacy officer agrees, run "
        f"`fedss ledger --set-ceiling {rounded_up(after):g}`."
    )
