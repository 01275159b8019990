# Downloading and reading images. GDAL's and PyTorch's libraries are kept apart, since
# conda-forge builds them against different versions of what they share.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - charset-normalizer=3.5.2
  - filelock=4.2.0
  - h5py=3.16.0
  - numpy=2.5.4
  - pillow=12.3.0
  - pillow-heif=1.3.0
  - pycocotools=2.0.11
  - pydantic=2.13.4
  - pyyaml=6.0.3
  - rasterio=1.5.1
  - requests=2.34.2
  - scipy=1.18.1
  - sqlite=3.53.4  # left to itself, conda may take an old one that shadows GDAL's libsqlite
  - tenacity=9.2.1
  - tqdm=4.70.1
