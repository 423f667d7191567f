# The oldest tools that can build ferry::core, with no CUDA toolkit.
name: ferry-gcc12
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=12
  - cmake=3.25
  - make
  - ms-gsl
