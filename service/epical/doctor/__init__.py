"""Checks a task's surroundings. It only reads, so it is safe beside a running service."""
