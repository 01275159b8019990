"""Near-duplicates, by thumbnails: search shortlists, comparison measures, matching judges."""
