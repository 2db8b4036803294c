"""The kernel family: ridge regression on how alike events are."""
