"""`objects`, `prior` and `refine`."""
