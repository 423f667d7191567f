# The sycl back end, on Intel's compiler and its runtime for CPUs.
name: ferry-sycl
channels:
  - conda-forge
dependencies:
  - dpcpp_linux-64=2025.3
  - intel-opencl-rt
  - gxx_linux-64=14
  - cmake>=4.4
  - ninja
  - ms-gsl=4.2
  - doctest
