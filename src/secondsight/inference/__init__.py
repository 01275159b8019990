"""A model file at work: prediction, scoring and export."""
