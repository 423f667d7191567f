# The oldest CUDA and the oldest GCC that can build all of ferry.
name: ferry-cuda12
channels:
  - conda-forge
dependencies:
  - cuda-version=12.8
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-nvtx-dev
  - gxx_linux-64=14
  - cmake>=4.4
  - ninja
  - ms-gsl=4.2
  - doctest
