"""A rule: applying it, explaining it, and writing it as SQL or for R."""
