"""A site: its policy, its ledger and its part in a study."""
