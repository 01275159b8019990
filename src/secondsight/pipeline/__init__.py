"""What Snakemake needs to run steps and to know which results still hold."""
