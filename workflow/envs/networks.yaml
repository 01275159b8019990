# Training, scoring and reporting. conda takes PyTorch's CUDA build where it finds an NVIDIA
# driver, or where the run is submitted to a cluster with GPUs.
# PyTorch is the newest release for which conda-forge also has torchvision.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch=2.13.0
  - torchvision=0.28.0
  - timm=1.0.27
  - charset-normalizer=3.5.2
  - filelock=4.2.0
  - h5py=3.16.0
  - huggingface_hub=1.32.0
  - jinja2=3.1.6
  - matplotlib-base=3.11.2
  - numpy=2.4.6
  - onnx=1.22.0
  - onnxruntime=1.26.0
  - pandas=3.0.6
  - pillow=12.3.0
  - pydantic=2.14.1
  - pyyaml=6.0.3
  - safetensors=0.8.0
  - scipy=1.17.1
  - tqdm=4.70.1
