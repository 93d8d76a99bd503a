"""Crops, augmentation, losses and the loop."""
