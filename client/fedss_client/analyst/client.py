"""`fedss.Analyst`: pools, fits and a study's results on an aggregator, from Python."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

from fedss.errors import Cancelled, ConnectionFailed, FedssError, InputError, Refusal, StillWaiting
from fedss.files import PathLike, check_output
from fedss.models import MAX_MODEL_BYTES, Fitted, parse_model, save_model
from fedss.options import one_of, options_message
from fedss.progress import say
from fedss.v1 import analyst_pb2 as wire
from fedss.v1.model_pb2 import Model
from fedss_client.analyst.link import Link
from fedss_client.connection import Unreachable
from fedss_client.home import find_invite, home_folder

POLL = 20.0  # seconds
PATIENCE = 60.0  # with an aggregator that goes away during a job
_FAILURES = {
    "INVALID_ARGUMENT": InputError,
    "CANCELLED": Cancelled,
    "UNAVAILABLE": ConnectionFailed,
}

Pools = str | Sequence[str]


class Analyst:
    """A connection under an analyst's invite. It joins at its first call.

    with fedss.Analyst("unit.invite") as analyst:
        analyst.add("survey", frame, not_private=True)
        fitted = analyst.fit("counts", "survey", formula="answer ~ age", family="zip")
    fedss.predict(fitted.model, new_rows)

    invite: the analyst's invite. By default FEDSS_INVITE, or the one *.invite in this folder.
    home: the folder that keeps the credential. By default FEDSS_HOME, or the user's own.
    """

    def __init__(self, invite: PathLike | None = None, *, home: PathLike | None = None) -> None:
        self._link = Link(find_invite(invite), home_folder(home))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def add(
        self,
        pool: str,
        data: Any,
        *,
        not_private: bool = False,
        key: str = "",
        column: str | None = None,
        map: PathLike | None = None,
    ) -> dict[str, Any]:
        """Add a file or a data frame. `added` is False if the pool had these rows under `key`.

        pool: its name. It is made if need be.
        data: a table. Each of a list, a folder or an archive is one upload; the last is returned.
        not_private: True, to agree that the rows leave this machine as they are.
        key: tells equal tables apart, as a date does.
        column: a name in the header, for a file in which that is hard to find.
        map: a map file, with the names, codes and units of `data`. It is applied here.
        """
        check_not_private(not_private)
        from fedss_client.analyst.sending import Upload, upload_parts

        uploads = (Upload(pool, table, key, column, map) for table in upload_parts(data, key))
        return [_plain(self._link.upload("AddRows", one.messages)) for one in uploads][-1]

    def pools(self) -> list[dict[str, Any]]:
        return list(map(_plain, self._link.call("ListPools", wire.ListPoolsRequest()).pools))

    def remove(self, pool: str, upload: int | None = None) -> int:
        """Remove a pool that is all yours, or one upload. Return the count of rows removed."""
        request = wire.RemovePoolRequest(pool=pool, upload=upload)
        return int(self._link.call("RemovePool", request).rows)

    def fit(self, kind: str, pool: Pools, *, out: PathLike | None = None, **given: Any) -> Fitted:
        """`start`, then `result`.

        kind: "counts", "pairwise", "distributions" or "pooled".
        pool: the name of the pool that holds the rows, or several to stack.
        out: where to write the model.
        given: `side_tables`, `map` and the module's options, as for `start`.
        """
        check_output(out)
        job = self.start(kind, pool, **given)
        say(f"Job {job} runs on the aggregator, until it ends or `fedss job cancel {job}`.")
        return self.result(job, out=out)

    def start(
        self,
        kind: str,
        pool: Pools,
        *,
        side_tables: Mapping[str, Pools] | None = None,
        options: Any = None,
        map: PathLike | None = None,
        **fields: Any,
    ) -> str:
        """Queue a fit, and return its job's id. `side_tables` names pools by their roles.

        Give the module's options as its message, such as CountsOptions, or as that one's fields.
        `map` is a map file for all of the pool's uploads. It is sent to the aggregator.
        """
        one_of(
            kind, "module", (one.name for one in wire.StartFitRequest.DESCRIPTOR.oneofs[0].fields)
        )
        if options is not None and fields:
            raise InputError("Give the module's options as a message or as keywords, not both.")
        sides = [
            wire.SideTable(role=role, pool=name)
            for role, names in (side_tables or {}).items()
            for name in _names(names)
        ]
        own = type(getattr(wire.StartFitRequest(), kind))
        if not isinstance(options, own | Mapping | None):
            raise InputError(
                f"These are not options of {kind}. Give a {own.__name__}, or keywords."
            )
        if not isinstance(options, own):
            try:
                options = options_message(own, **(options or fields))
            except InputError as error:
                raise InputError(
                    f"{error}\nGive other pools as side_tables={{ROLE: POOL}}."
                ) from None
        request = wire.StartFitRequest(pools=_names(pool), side_tables=sides, **{kind: options})
        if map is not None:
            from fedss_client.analyst.sending import map_text

            request.map = map_text(map)
        return str(self._link.call("StartFit", request).id)

    def result(self, job: str, *, out: PathLike | None = None) -> Fitted:
        """Wait for a job, showing its progress. With `out`, also write its model there."""
        check_output(out)
        ended = self._ended(job)
        if ended.state != wire.Job.DONE:
            verb = "was cancelled" if ended.state == wire.Job.CANCELLED else "failed"
            raise _FAILURES.get(ended.error_code, FedssError)(f"Job {job} {verb}: {ended.error}")
        model = self._model("GetJobModel", wire.GetJobModelRequest(job=job), out)
        return Fitted(ended.text, json.loads(ended.summary_json), model)

    def jobs(self) -> list[dict[str, Any]]:
        """Your jobs, newest first."""
        return list(map(_heading, self._link.call("ListJobs", wire.ListJobsRequest()).jobs))

    def cancel(self, job: str) -> dict[str, Any]:
        return _heading(self._link.call("CancelJob", wire.CancelJobRequest(job=job)))

    def remove_job(self, job: str) -> None:
        self._link.call("RemoveJob", wire.RemoveJobRequest(job=job))

    def study(self) -> dict[str, Any]:
        """The study's phase and round, who has joined, and who is awaited."""
        return _plain(self._link.call("GetStudy", wire.GetStudyRequest()))

    def study_model(self, out: PathLike | None = None) -> Model:
        """For `fedss.predict`, which keeps the rows on this machine."""
        return self._model("GetStudyModel", wire.GetStudyModelRequest(), out)

    def _model(self, method: str, request: Any, out: PathLike | None) -> Model:
        model = parse_model(self._link.download(method, request, MAX_MODEL_BYTES), "What it sent")
        if out:
            save_model(model, out)
        return model

    def _ended(self, job: str) -> wire.Job:
        seen, lost_at = 0, None
        while True:
            request = wire.GetJobRequest(job=job, wait_seconds=POLL, progress_seen=seen)
            try:
                found: wire.Job = self._link.call("GetJob", request)
            except Unreachable as error:
                if lost_at is None:
                    say(f"{error} Waiting.")
                    lost_at = time.monotonic()
                if time.monotonic() > lost_at + PATIENCE:
                    raise StillWaiting(f"{error} Go on with `fedss job resume {job}`.") from None
                time.sleep(0.5)
                continue
            for line in found.progress:
                say(line)
            if found.state not in (wire.Job.QUEUED, wire.Job.RUNNING):
                return found
            seen, lost_at = found.progress_count, None


def check_not_private(not_private: bool) -> None:
    if not_private is not True:
        raise Refusal(
            "These rows would leave this machine as they are, with no noise and no mask. The "
            "aggregator keeps them, and all its analysts can use them. Nothing was sent.\n"
            "If they are not private, give --not-private (in Python, not_private=True). "
            "Private rows take part in a study with `fedss contribute`."
        )


def _names(pools: Pools) -> list[str]:
    return [pools] if isinstance(pools, str) else list(pools)


def _heading(job: wire.Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "state": wire.Job.State.Name(job.state).lower(),
        "module": job.request.WhichOneof("module"),
        "pools": list(job.request.pools),
        "created_at": job.created_at,
        "error": job.error,
    }


def _plain(message: Any) -> dict[str, Any]:
    """Protobuf's own conversion would turn counts into text."""
    found: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value, convert = getattr(message, field.name), _plain if field.message_type else None
        if field.is_repeated:
            found[field.name] = list(map(convert, value) if convert else value)
        else:
            found[field.name] = convert(value) if convert else value
    return found
