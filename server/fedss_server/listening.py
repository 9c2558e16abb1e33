"""One aggregator to a folder, and one to a port."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import grpc

from fedss import limits
from fedss.errors import FedssError
from fedss.storage import Locked, exclusive
from fedss.study.folder import StudyFolder
from fedss.study.invites import split_address
from fedss_server.authority import Identity
from fedss_server.gate import Parsing

MAX_CALLS = 8 * limits.MAX_SITES  # under way at once


class AlreadyServed(FedssError):
    pass


@contextmanager
def sole_server(folder: StudyFolder) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(exclusive(folder.lock, patience=0.5))
        except Locked:
            raise AlreadyServed(
                f"Another `fedss serve` is already running on {folder.path}. "
                "See it with `fedss status`, or stop it first."
            ) from None
        yield


def default_bind(address: str) -> str:
    """A loopback address stays on this machine. Any other name may be a proxy's or a router's."""
    host, port = split_address(address, "The address")
    local = host.lower() in ("localhost", "[::1]") or host.startswith("127.")
    return address if local else f"[::]:{port}"


def new_server(bind: str, identity: Identity) -> grpc.aio.Server:
    split_address(bind, "--bind")
    options = [
        ("grpc.so_reuseport", 0),  # or a second server would share the port in silence
        ("grpc.max_receive_message_length", limits.MAX_REQUEST_BYTES),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # sites ping every ten seconds
        ("grpc.max_concurrent_streams", 16),  # on one connection
    ]
    server = grpc.aio.server(
        interceptors=[Parsing()], options=options, maximum_concurrent_rpcs=MAX_CALLS
    )
    keys = [(identity.key.encode(), identity.certificate.encode())]
    try:
        server.add_secure_port(bind, grpc.ssl_server_credentials(keys))
    except RuntimeError:
        raise FedssError(
            f"Cannot listen on {bind}: the port is in use or reserved, or the address is not this "
            "machine's. Stop the other program, change the study's address, or give --bind."
        ) from None
    return server
