"""The page's server and its static files."""
