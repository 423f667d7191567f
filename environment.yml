# Everything that `./dev` needs to build, test and lint ferry.
name: ferry
channels:
  - conda-forge
dependencies:
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-nvtx-dev
  - gxx_linux-64=15
  - cmake>=4.4
  - ninja
  - ms-gsl=4.2
  - doctest
  # For the examples.
  - dlpack
  - libcublas-dev
  - mpich
  - nlohmann_json
  # clang has to share GCC's environment, or it links against the wrong libm.
  - clangxx=22
  - clang-tools=22
  - compiler-rt=22
