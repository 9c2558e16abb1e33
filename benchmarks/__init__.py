"""Benchmarks. Run one with `python -m benchmarks.NAME`, or the speed table with `make bench`."""
