"""Samples, and the store that holds them once they are prepared."""
