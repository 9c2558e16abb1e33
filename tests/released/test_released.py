"""What each release stored must keep opening. Never regenerate an archive: add one.

An archive holds a study stopped in mid-round with its sites' homes, a pool with a job, and a model
of each kind with its predictions. Its data is synthetic, and its keys guard nothing.
"""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import fedss
from fedss.errors import ConnectionFailed, InputError
from tests.federation import free_address

SITES = ["north", "south", "west"]


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    with ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("kind", ["summary", "counts", "pairwise", "distributions", "pooled"])
def test_a_released_model_predicts_as_it_did(stored, kind):
    expected = pd.read_csv(stored / f"{kind}-predicted.csv").prediction
    found = fedss.predict(stored / f"{kind}.fedss", stored / "rows.csv")
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)
    assert fedss.show(stored / f"{kind}.fedss")


def upgrades_due(study):
    return [site["name"] for site in fedss.status(study)["sites"] if site["must_upgrade"]]


def test_a_released_study_finishes_and_its_pool_opens(stored, federation, monkeypatch):
    federation.study, federation.no_noise = stored / "study", False
    assert fedss.status(federation.study)["phase"] == "running"
    sent = federation.ledger("north")["studies"][0]["messages"]
    federation.serve("--address", address := free_address())
    monkeypatch.setenv("FEDSS_ADDRESS", address)

    with pytest.raises(InputError, match="allow no drop"):
        fedss.drop(federation.study, site="north")
    with monkeypatch.context() as older:
        older.setattr("fedss_client.site.session.PROTOCOL_VERSION", 1)
        with pytest.raises(ConnectionFailed, match=r"Upgrade fedss here.*waits"):
            federation.take_part("north")
    assert upgrades_due(federation.study) == ["north"]

    model = federation.all_take_part(SITES)[0]  # from the snapshots: the tables are gone
    rows = pd.read_csv(stored / "rows.csv")
    assert np.corrcoef(fedss.predict(model, rows), rows.y)[0, 1] > 0.4
    assert not upgrades_due(federation.study)
    after = federation.ledger("north")
    assert after["studies"][0]["messages"][: len(sent)] == sent
    assert after["epsilon_spent"] == pytest.approx(1.45, abs=0.005)

    with fedss.Analyst(federation.invite("unit"), home=federation.home("unit")) as analyst:
        [job] = analyst.jobs()
        assert analyst.result(job["id"]).summary["rows"] == 60
        assert analyst.fit("counts", "survey", formula="answer ~ z").summary["rows"] == 60
