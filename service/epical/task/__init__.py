"""The task file: its tables, the environment's overrides, and a first guess from events."""
