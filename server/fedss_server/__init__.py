"""The aggregator: its gRPC services, its store and the report."""
