"""Intervals and tests, for any estimator that can say how each episode moves it."""
