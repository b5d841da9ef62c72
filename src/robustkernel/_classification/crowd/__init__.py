"""From several annotators' votes to true classes and error rates. It knows no classifier."""
