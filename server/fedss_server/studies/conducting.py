"""A study while it is served: its steps, its files, its time limit, and when to exit."""

import asyncio
import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from fedss.analyses.stored import results_of
from fedss.errors import Cancelled, InputError
from fedss.files import write_file
from fedss.models import new_model, parse_model
from fedss.storage import Database
from fedss.study.folder import StudyFolder
from fedss_server.disk import Disk
from fedss_server.studies.dropping import lose_sites
from fedss_server.studies.rounds import Rounds
from fedss_server.studies.status import headline, standing
from fedss_server.view import View

TICK = 0.1  # seconds between looks at what other commands have written
LOOK = 1  # and at the time limits, and a disk that has failed
LINGER = 3600.0  # six calls of a site that calls every ten minutes


@dataclass(frozen=True)
class Patience:
    """In seconds, and counted only while this process serves."""

    round: float  # until a site that has not answered is dropped
    cancelled: float  # for sites to hear of it


class Conductor:
    def __init__(
        self, folder: StudyFolder, database: Database, disk: Disk, view: View, patience: Patience
    ) -> None:
        self._folder, self._database, self._disk, self._view = folder, database, disk, view
        self._patience = patience
        self.rounds = Rounds(database, disk, view.log)
        self._written: tuple[int, bool] | None = None  # how many answers, and whether at the end
        self._ended_at, self._overdue_round = math.inf, 0

    async def run(self, stop: threading.Event, *, exit_when_done: bool) -> None:
        rounds, next_look = self.rounds, 0.0
        while not stop.is_set():
            rounds.refresh()
            if rounds.stirred.is_set() or time.monotonic() > next_look:
                rounds.stirred.clear()
                await self._work()
                if exit_when_done and self._may_exit():
                    break
                self._view.idle(lambda: headline(standing(self._database, rounds.records)))
                next_look = time.monotonic() + LOOK
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK):
                    await rounds.stirred.wait()
        if exit_when_done and rounds.ending and rounds.ending.reason is not None:
            raise Cancelled(f"The study ended early. {rounds.ending.reason}")

    async def _work(self) -> None:
        """A file that cannot be written must not hold up the rounds. `Disk` reports it."""
        with suppress(OSError):
            self._drop_overdue()
            await self.rounds.advance()
        with suppress(OSError):
            await self._publish()

    def _drop_overdue(self) -> None:
        current = self.rounds.round
        if not current or not current.awaited or current.number == self._overdue_round:
            return
        if time.monotonic() - current.served_since > self._patience.round:
            names = sorted(current.awaited)
            try:
                with self._disk.writing("records"):
                    self._view.log(lose_sites(self._database, names, anyway=True))
            except InputError as error:
                self._view.log(f"The time limit has passed, but nobody is dropped. {error}")
            self._overdue_round = current.number
            self.rounds.load()

    async def _publish(self) -> None:
        rounds = self.rounds
        results, ending = rounds.run.results, rounds.ending
        if (stage := (len(results.answers), bool(ending))) == self._written:
            return
        if results.answers:
            final = rounds.records.model() or b""
            content = final or new_model(study=results).SerializeToString()
            with self._disk.writing("files"):
                try:
                    write_file(self._folder.model, content, secret=True)
                finally:  # a full disk here must not keep it from the sites
                    rounds.hand_out(final)
                self._view.log(await asyncio.to_thread(_write_files, self._folder, content))
                rounds.records.note_published(stage[0])
        if ending:
            self._ended_at = time.monotonic()
            self._view.log(self._farewell(ending.reason))
        elif not rounds.run.state.waiting:
            self._view.log("The study is open: `fedss ask` asks more, and `fedss close` ends it.")
        self._written = stage

    def _farewell(self, reason: str | None) -> str:
        if reason is None:
            return "The study is done."
        return (
            f"The study is cancelled. {reason} With --exit-when-done, this stays up at most "
            f"{self._patience.cancelled / 60:g} minutes for sites that have not heard."
        )

    def _may_exit(self) -> bool:
        if self._ended_at == math.inf:  # it goes on, or its files are not written yet
            return False
        found = standing(self._database, self.rounds.records)
        patience = self._patience.round if found["phase"] == "done" else self._patience.cancelled
        if found["awaited"] and time.monotonic() - self._ended_at > patience:
            self._view.log(f"These have not heard of the end: {', '.join(found['awaited'])}.")
            return True
        return not found["awaited"]


def _write_files(folder: StudyFolder, content: bytes) -> str:
    """Those that are made from the model. Return a line for the log."""
    from fedss.reports.outputs import report, write_tables

    try:
        model = parse_model(content, str(folder.model))
        write_tables(results_of(model), folder.answers)
        report(model, folder.report)
    except OSError:
        raise
    except Exception as error:  # a fault in the report must not keep the model from the sites
        return f"Wrote {folder.model}, but cannot make its report ({error!r}). See `fedss report`."
    return f"Wrote {folder.model}, {folder.report} and {folder.answers}."
