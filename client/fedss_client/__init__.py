"""What runs at a site or on an analyst's machine: connection, policy and ledger."""
