import random

import pytest

from fedss.tables.order import in_order


@pytest.mark.parametrize(
    "levels",
    [
        "-10|-2|-0.5|0|0.25|.3|0.5|2|10|1e+03",
        "0,25|0,5|1,5|10",
        "<=20|20-50|>50",
        "< 5|5 - 9|10 - 19|20+|unknown",
        "0|<1|1|1-2|≥3",
        "<$5,000|$5,000-$9,999|$10,000-$99,999|$100,000+",
        "(-Inf,-5]|(-5,1]|(1,100]|(100,200]|(200,1000]|(1000,Inf]",
        "None|stage 2|Stage 2b|stage 10",
        "type-1|type-2|type-10",
        "AA|Aa|aa|b",
    ],
)
def test_levels_fall_in_the_order_that_a_reader_expects(levels):
    right = tuple(levels.split("|"))
    for seed in range(5):
        assert in_order(random.Random(seed).sample(right, len(right))) == right
