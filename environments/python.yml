# For the one Python file.
name: ferry-python
channels:
  - conda-forge
dependencies:
  - ruff
  - mypy
