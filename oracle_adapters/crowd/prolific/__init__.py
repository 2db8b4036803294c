"""Workers recruited and paid through Prolific."""
