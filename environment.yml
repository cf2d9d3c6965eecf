# Builds and tests shardlab with no system packages and no root. docs/tasks/install.md has the steps.
name: shardlab
channels: [conda-forge]
dependencies:
  - cmake>=3.25
  - ninja
  - make
  - gcc=12
  - gxx=12
  - binutils
  - openmpi=4.1
  - openssh # mpirun looks for ssh even on one host
  - rdma-core # or every rank warns that it cannot load librdmacm
  - libboost-devel=1.84
  - eigen=3.4
  - fmt=10
  - icu
  - re2
  - zlib
  - pkg-config
  - spdlog=1.12
  - yaml-cpp
  - nlohmann_json
  - gtest
  - gmock
  - python=3.12
  - nodejs # its npm fetches Chart.js, which conda-forge lacks
