"""A module or package for each kind of scan file, listed in `registry`.

All but LAS pass through named columns: `fields` makes a cloud of them, `unnamed` finds names where a file has none,
and `records` and `ascii` hold them as binary rows and as text.
"""
