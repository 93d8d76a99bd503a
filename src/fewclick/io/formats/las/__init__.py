"""LAS and LAZ.

A file is held as its own bytes and only what must change is patched. General LAS libraries rebuild the header
and the records that they know when they write, which loses what they do not.
"""
