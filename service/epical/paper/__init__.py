"""The paper's exact algorithms, and the threshold of its online rule."""
