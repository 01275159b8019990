"""The plan of a run, its receipts and resources, and the job runner. Imports no torch."""
