"""The commands: thin adapters over the library, each loaded only when it is run."""
