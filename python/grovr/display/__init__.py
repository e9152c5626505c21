"""Phrases, the plotting kit and progress."""
