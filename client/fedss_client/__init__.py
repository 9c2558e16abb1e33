"""What runs at a site or on an analyst's machine: connection, policy and ledger."""

import os

# gRPC reads this once, as it starts. Its own resolver misses the names that a VPN provides.
os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
