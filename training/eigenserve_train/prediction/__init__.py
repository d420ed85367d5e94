"""Learning how to predict the label, and measuring how well that goes."""
