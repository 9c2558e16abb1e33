"""A Flower app: two rounds of flower_fedavg.py under SecAgg+. Runs under Flower's Python."""

import json
import os
from pathlib import Path

from flower_fedavg import Site, averaging
from flwr.client import ClientApp
from flwr.client.mod import secaggplus_mod
from flwr.server import LegacyContext, ServerApp, ServerConfig
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow

STUDY = Path(os.environ["BENCH_STUDY"])


def site(context):
    return Site(STUDY, context.node_config["site"]).to_client()


client = ClientApp(site, mods=[secaggplus_mod])
server = ServerApp()


@server.main()
def serve(grid, context):
    history = []
    masked = SecAggPlusWorkflow(num_shares=3, reconstruction_threshold=2, max_weight=100_000)
    legacy = LegacyContext(context, ServerConfig(2), averaging(STUDY, history))
    DefaultWorkflow(masked)(grid, legacy)
    (Path.home() / "history.json").write_text(json.dumps(history))
