"""Checking a set-up, and trying out the bridge that it meets."""
