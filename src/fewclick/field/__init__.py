"""The probabilistic field: objects, what stands near what, and corrections that follow from it."""
