"""Publishes label records, and remembers what was published."""
