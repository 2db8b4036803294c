"""Queries as tasks in a Label Studio project."""
