"""The learner and its validation."""
