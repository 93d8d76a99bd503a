"""The classifier and the propagation that take seconds."""
