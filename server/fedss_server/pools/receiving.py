"""An upload's stream, written to disk as it comes."""

import asyncio
import shutil
from pathlib import Path
from typing import cast

from grpc import StatusCode
from grpc.aio import EOF

from fedss.v1 import analyst_pb2 as wire
from fedss_server.gate import Context, Denied
from fedss_server.pools import limits
from fedss_server.pools.store import Store


def check_consent(not_private: bool) -> None:
    if not not_private:
        raise Denied(
            StatusCode.FAILED_PRECONDITION,
            "These rows reach the aggregator as they are, with no noise and no mask. "
            "If they are not private, set not_private.",
        )


async def read_start(context: Context) -> wire.UploadStart:
    message = await _next(context)
    if not message.HasField("start"):
        raise Denied(StatusCode.INVALID_ARGUMENT, "An upload's first message must be `start`.")
    check_consent(message.start.not_private)
    if message.ByteSize() > limits.MAX_START_BYTES:
        cause = f"The columns' names take over {limits.MAX_START_BYTES >> 20} MiB. Shorten them."
        raise Denied(StatusCode.RESOURCE_EXHAUSTED, cause)
    return message.start


async def read_rest(context: Context, store: Store, folder: Path) -> None:
    """Into the file "file" as it is, or into "rows" with each message after its length."""
    size, form = 0, None
    while (part := (message := await _next(context)).WhichOneof("part")) != "end":
        if part not in ("rows", "file") or form not in (None, part):
            cause = "Between `start` and `end`, send either `rows` or `file`, and nothing else."
            raise Denied(StatusCode.INVALID_ARGUMENT, cause)
        form, content = part, message.file
        if part == "rows":
            content = message.rows.SerializeToString()
            content = len(content).to_bytes(4, "little") + content
        if (size := size + len(content)) > limits.MAX_UPLOAD_BYTES:
            cause = f"An upload has at most {limits.MAX_UPLOAD_BYTES >> 30} GiB. Split the table."
            raise Denied(StatusCode.RESOURCE_EXHAUSTED, cause)
        await store.do(_append, folder / str(form), content)


async def _next(context: Context) -> wire.AddRowsRequest:
    try:
        message = await asyncio.wait_for(context.read(), limits.SILENCE_SECONDS)
    except TimeoutError:
        cause = f"The upload was silent for {limits.SILENCE_SECONDS} seconds. Nothing was added."
        raise Denied(StatusCode.DEADLINE_EXCEEDED, cause) from None
    if message is EOF:  # which is also how a cut connection can look
        cause = "The upload stopped before its `end` message. Nothing was added."
        raise Denied(StatusCode.INVALID_ARGUMENT, cause)
    return cast(wire.AddRowsRequest, message)


def _append(path: Path, content: bytes) -> None:
    if shutil.disk_usage(path.parent).free < limits.SPARE_DISK_BYTES + len(content):
        cause = "The aggregator's disk is nearly full. Nothing was added. Tell its operator."
        raise Denied(StatusCode.RESOURCE_EXHAUSTED, cause)
    with path.open("ab") as file:
        file.write(content)
