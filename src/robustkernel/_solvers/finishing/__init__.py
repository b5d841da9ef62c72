"""What takes a fit from ADMM on a factor closer to the exact solution."""
