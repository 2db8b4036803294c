"""Epical labels every event of a stream and asks an oracle about as few as it can."""
