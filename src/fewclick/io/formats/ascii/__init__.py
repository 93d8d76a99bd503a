"""Rows of numbers as text, as in XYZ, CSV, PTS and the ASCII forms of PLY and PCD.

A file is held as its own bytes, and writing changes only the cells that must change. So every number keeps its
digits, which no reader that keeps only values can promise.
"""
