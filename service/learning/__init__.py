"""The model, the disagreement test, error control and the exact algorithms. Pure."""
