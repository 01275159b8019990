"""Reading and writing single files: rasters, masks, models and CSV."""
