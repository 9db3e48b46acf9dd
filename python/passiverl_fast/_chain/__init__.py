"""The rules for cut-off logs, and the Markov chain that they fit to the counts."""
