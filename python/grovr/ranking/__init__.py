"""RATE and Qini curves."""
