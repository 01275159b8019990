"""Whole models, from raw pixels to probabilities, with the description that their file holds."""
