"""Finds, checks and decodes the images that events name."""
