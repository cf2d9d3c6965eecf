# The compiler and every library, for a host with no apt or no root. The scripts make it themselves there.
name: shardlab
channels: [conda-forge, nodefaults]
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
  - pip
