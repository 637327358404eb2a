"""Step 2 of an inspection: the networks, and how their output becomes scores and probabilities."""
