"""Adding a modality to a segmenter by self-training (Burnel et al.)."""
