"""From the bytes of a file or a message to events."""
