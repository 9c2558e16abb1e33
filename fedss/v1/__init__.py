"""Code generated from proto/fedss/v1 by `make proto`."""
