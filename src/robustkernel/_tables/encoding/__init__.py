"""One module per kind of column.

Each has a summary of training rows, which adds up over the parts of a table, and the encoder that
follows from it. No label is seen here, so none can reach a held-out row through its encoding.
"""
