"""What the audits of classes and of amounts share: a posterior over rates, a count and a list."""
