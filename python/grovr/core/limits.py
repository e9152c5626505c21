"""Thresholds that several packages share."""

# No shared name, cell or group's figure rests on fewer people.
FEWEST_PUBLISHED = 10
