"""Votes from files and frames, and the estimator that learns from them."""
