"""Logistic regression over hashed features, trained by Vowpal Wabbit."""
