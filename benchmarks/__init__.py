"""Measurements that run outside CI: `python -m benchmarks.NAME`."""
