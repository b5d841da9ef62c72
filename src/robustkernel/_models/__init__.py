"""The estimators for tables and for crowds, and the review of their labels."""
