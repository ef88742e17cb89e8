# Everything that ./dev installs under build/env.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - ccache=4.14
  - cmake=4.4.4
  - gxx_linux-64=14.4.0
  - mold=2.40.4
  - ninja=1.13.2
  # Libraries
  - cli11=2.7.2
  - libabseil=20260526.0
  - libadbc-driver-manager=1.10.0
  - libarrow=25.0.0
  - libduckdb=1.5.1
  - libpq=18.6
  - librdkafka=2.14.1
  - libsqlite=3.54.1
  - mimalloc=3.2.7
  - nlohmann_json=3.12.0
  - simdjson=4.6.11
  - spdlog=1.17.0
  - tomlplusplus=3.3.0
  - xxhash=0.8.3
  # Tests, benchmark and demo
  - gtest=1.18.0
  - postgresql=18.6
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - python=3.13.16
  - python-duckdb=1.5.1
  - pytz=2026.5
  # Lint
  - clang-tools=22.1.0
  - mypy=1.20.0
  - ruff=0.16.9
  - shellcheck=0.11.0
