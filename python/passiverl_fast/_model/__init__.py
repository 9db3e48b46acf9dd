"""Known models: building one from outcomes, its policies, and solving it."""
