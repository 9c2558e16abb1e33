"""The `fedss` command. It names its subcommands, and imports only the one that runs."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from fedss.cli.failures import explained, prepare_process

# heading -> command -> (module that defines it, summary)
COMMANDS = {
    "Try it": {
        "demo": ("fedss.cli.study", "Run a whole study on this machine, on synthetic data."),
        "simulate": ("fedss.cli.study", "Run your study in one process, on open data."),
    },
    "Coordinate a study": {
        "init": ("fedss.cli.study", "Write a study.toml."),
        "ask": ("fedss.cli.ask", "Add a question to the plan, or ask one of the reserve."),
        "serve": ("fedss_server.cli", "Run the aggregator."),
        "status": ("fedss_server.cli", "Show who has joined, and who is awaited."),
        "invite": ("fedss_server.cli", "Reissue a site's invite, or invite an analyst."),
        "revoke": ("fedss_server.cli", "End an analyst's access."),
        "start": ("fedss_server.cli", "Start without sites that have not joined."),
        "drop": ("fedss_server.cli", "Go on without a site that has joined and is lost."),
        "close": ("fedss_server.cli", "End a study that has a reserve."),
        "cancel": ("fedss_server.cli", "End the study at once."),
    },
    "Take part as a site": {
        "check": ("fedss_client.site.cli", "Read your file as the study would, offline."),
        "contribute": (
            "fedss_client.site.cli",
            "Answer a study with masked, noised sums.",
        ),
        "ledger": ("fedss_client.site.cli", "Show what this site has sent and spent."),
    },
    "Use the answers": {
        "predict": ("fedss.cli.model", "Add a model's predictions to a table."),
        "show": ("fedss.cli.model", "Print a study's answers, or summarise a model."),
        "report": ("fedss.cli.model", "Write a study's report from its model."),
    },
    "Analyse rows that are not private": {
        "counts": ("fedss.cli.counts", "Regression and design for grouped counts."),
        "pairwise": ("fedss.cli.pairwise", "Predict a value for a pair, or rank partners."),
        "distributions": ("fedss.cli.distributions", "Predict a number from a bag of points."),
        "pooled": ("fedss.cli.pooled", "Baselines on pooled rows."),
        "pool": ("fedss_client.analyst.cli", "Keep rows on the aggregator for these modules."),
        "job": ("fedss_client.analyst.cli", "List, resume or cancel your fits on pools."),
    },
}
_MODULES = {name: entry[0] for group in COMMANDS.values() for name, entry in group.items()}
# These spread their own tiles over the cores, and BLAS's idle threads would only spin.
_OWN_THREADS = {"serve", "contribute", "check", "ask", "simulate", "predict", "demo"}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we explain its failures ourselves
        if cmd_name in _OWN_THREADS and "OPENBLAS_NUM_THREADS" not in os.environ:
            os.environ.update(OPENBLAS_NUM_THREADS="1", FEDSS_SINGLE_BLAS="1")  # jobs undo it
        command: click.Command = getattr(import_module(_MODULES[cmd_name]), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(13), entry[1]) for name, entry in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        # Start-up makes many objects and no garbage, and the process's end frees all at once.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        with explained():
            return super().invoke(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        prepare_process()
        with explained():  # --help and --version print from here
            return super().parse_args(ctx, args)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fedss")
def main() -> None:
    """Tables, regressions and survival curves from rows that never leave their sites.

    \b
    Example:
      fedss demo
    """
