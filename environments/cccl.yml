# Headers only: a newer CCCL than the toolkit has, for ferry::memory_resource.
name: ferry-cccl
channels:
  - conda-forge
dependencies:
  - cccl=3.2
