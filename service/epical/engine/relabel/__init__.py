"""The second pass, which mends labels that are already published."""
