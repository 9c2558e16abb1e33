"""FedAvg on a linear or logistic model, with no TLS, masks or noise. Runs under Flower's Python.

Arguments: STUDY ADDRESS for the server, and STUDY ADDRESS SITE for a site.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from flwr.client import NumPyClient
from flwr.common import ndarrays_to_parameters
from flwr.server import ServerConfig, start_server
from flwr.server.strategy import FedAvg


def read_task(study):
    return json.loads((study / "task.json").read_text())


def predictors(table, public):
    """An intercept, numbers standardised as in the public rows, and an indicator for each level."""
    yield np.ones(len(table))
    for name in public:
        if public[name].dtype.kind in "if":
            centred = table[name].to_numpy(float) - public[name].mean()
            yield np.nan_to_num(centred / (public[name].std() or 1))
        else:
            yield from table[name].to_numpy() == public[name].dropna().unique().to_numpy()[:, None]


class Site(NumPyClient):
    def __init__(self, study, name):
        import pandas as pd  # here, so that only a process that reads rows pays for it

        task, table = read_task(study), pd.read_csv(study / f"site-{name}.csv")
        self.x = np.array([*predictors(table, pd.read_csv(study / "public.csv"))], float).T
        self.binary, y = "levels" in task, table[task["outcome"]]
        self.y = np.array(y.astype(str) == task["levels"][1] if self.binary else y, float)
        self.curvature = np.linalg.norm(self.x.T @ self.x, 2) * (0.25 if self.binary else 1)

    def fit(self, parameters, config):
        """Twenty steps of gradient descent."""
        beta = parameters[0] if parameters else np.zeros(self.x.shape[1])
        for _ in range(20):
            score = self.x @ beta
            residual = self.y - ((1 + np.tanh(score / 2)) / 2 if self.binary else score)
            beta = beta + residual @ self.x / self.curvature
        return [beta], len(self.y), {}


def averaging(study, history):
    """A strategy that waits for every site, and adds each round's end and model to `history`."""

    def note(number, parameters, config):
        if number:
            history.append({"at": time.time(), "beta": parameters[0].tolist()})

    sites = len(read_task(study)["sites"])
    return FedAvg(
        initial_parameters=ndarrays_to_parameters([]),
        min_available_clients=sites,
        min_fit_clients=sites,
        accept_failures=False,
        fraction_evaluate=0,
        evaluate_fn=note,
    )


def main(study, address, site=None):
    if site:
        from flwr.client import start_client  # slow to import, and only a site needs it

        client = Site(Path(study), site).to_client()
        start_client(server_address=address, client=client, insecure=True)
    else:
        history = []
        strategy = averaging(Path(study), history)
        start_server(server_address=address, strategy=strategy, config=ServerConfig(16))
        Path("history.json").write_text(json.dumps(history))


if __name__ == "__main__":
    main(*sys.argv[1:])
