"""The model boundary, and the families behind it. Nothing outside this folder knows which is in use."""
