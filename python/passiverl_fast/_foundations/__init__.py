"""What everything else stands on: labels, checks, readers and drawing. It knows nothing of logs or models."""
