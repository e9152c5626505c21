"""From a table of people to scores: nuisance models, drop-out, balance and the designs."""
