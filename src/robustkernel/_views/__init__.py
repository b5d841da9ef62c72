"""Blocks of columns: rows that lack some, the evidence for each, and swapped samples."""
