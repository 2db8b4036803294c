"""Simulations and the paper's experiments."""
