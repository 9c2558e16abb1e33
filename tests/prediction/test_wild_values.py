import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import fedss
from tests.federation import table


@pytest.mark.parametrize("no_noise", [True, False])
def test_a_few_codes_for_missing_do_not_flatten_their_column(tmp_path, no_noise):
    rng = np.random.default_rng(0)
    public, private, test = (pd.DataFrame(table(count, rng)) for count in (200, 6000, 2000))
    public.loc[:1, "x"] = private.loc[:50, "x"] = 999
    fedss.init(
        tmp_path, public=public, outcome="y", range=(-5, 5), sites="a,b,c", no_noise=no_noise
    )
    model = fedss.simulate(tmp_path, data=[private], seed=0)
    assert r2_score(test.y, fedss.predict(model, test)) > 0.85  # without x, at most 0.5
