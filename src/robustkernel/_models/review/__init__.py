"""The review loop: a sheet of rows to check goes out, and its verdicts come back in."""
