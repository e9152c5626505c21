"""What every package shares: errors, checks, seeds, saved files, estimates and scores."""
