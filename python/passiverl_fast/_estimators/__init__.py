"""The estimators and learners, on plain records, the same way for both backends."""
