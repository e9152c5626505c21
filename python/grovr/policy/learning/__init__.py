"""From the scores of training rows to an order of leaves."""
