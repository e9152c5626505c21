"""Moved to grovr.rules.allocation."""

from grovr.rules.allocation import chances, in_arms_of, top_share

__all__ = ["chances", "in_arms_of", "top_share"]
