"""Writes the user's own table again, with the labels added."""
