"""What an amount means as a target: its scale, score, noise model, audit and intervals."""
