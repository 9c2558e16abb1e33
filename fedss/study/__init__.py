"""A study: its terms, its study.toml and its invites."""
