"""From a scan and a network to probabilities."""
