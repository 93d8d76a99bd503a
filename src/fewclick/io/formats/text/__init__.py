"""XYZ, ASC, TXT, CSV and PTS: one point a line."""
