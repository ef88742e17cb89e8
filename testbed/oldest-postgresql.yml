# The oldest supported server, which ./dev test --asan installs under build/oldest-postgresql.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - postgresql=14.23
