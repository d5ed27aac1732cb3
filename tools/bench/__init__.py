"""Benchmarks. Each module here that defines run(bench: Bench) is one; see docs/testing.md."""
