"""Models, policies, logs and results. Both backends share them."""
