"""The fixed words of a table's rows and notes. The report reads rows by them."""

from fedss.analyses.answers import SMALL_COUNT

DIFFERENCE = "standardised_difference"
LOST = "Lost in the noise."
FAINT = "Cannot be told from zero."
EMPTY = "There is nobody, or no variation, to compute it from."
UNSCALED = "The range is far too wide for the rounds allowed. Declare a narrower one."
SMALL = f"Hidden: fewer than {SMALL_COUNT} people."
TELLING = "Hidden: it would give away a small count."
TOO_FEW = "There are too few people to tell from the noise, so the table has no figures."
TOO_MANY_ROWS = (
    "People have more rows than a table of one round can allow for, so it has no figures. Give "
    "the study more rounds."
)
