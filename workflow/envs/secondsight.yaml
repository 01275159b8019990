# conda takes PyTorch's CUDA build where it finds an NVIDIA driver, and the CPU build elsewhere.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.13.0
  - torchvision=0.28.0
  - timm=1.0.27
  - filelock=4.2.0
  - h5py=3.16.0
  - huggingface_hub=1.32.0
  - jinja2=3.1.6
  - matplotlib-base=3.11.2
  - numpy=2.4.6
  - pillow=12.3.0
  - pydantic=2.14.1
  - pyyaml=6.0.3
  - requests=2.34.2
  - safetensors=0.8.0
  - scipy=1.17.1
  - tenacity=9.2.1
  - tqdm=4.70.1
