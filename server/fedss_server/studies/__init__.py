"""A study at the aggregator: its rounds, its records and the coordinator's verbs."""
