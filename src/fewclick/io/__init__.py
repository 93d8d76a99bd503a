"""Scans, clicks, classes and models on disk."""
