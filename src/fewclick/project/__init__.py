"""A user's scans, clicks and models on disk, and what the page shows of them."""
