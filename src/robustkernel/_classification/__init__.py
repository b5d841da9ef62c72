"""What classes mean to a fit: their problems, their score, their noise model and their audit."""
