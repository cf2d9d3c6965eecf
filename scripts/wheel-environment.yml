# What wheel.sh builds with. The sysroot sets the oldest glibc that the wheel runs on.
channels: [conda-forge, nodefaults]
dependencies:
  - gcc=12
  - gxx=12
  - binutils
  - cmake>=3.25
  - ninja
  - pkg-config
  - patchelf
  # The wheel holds these three shared libraries. Newer ones come to need a later libstdc++ than old hosts have.
  - boost-cpp=1.74
  - icu=70
  - re2=2022.06.01
  - eigen=3.4
  - fmt=10
  - spdlog=1.12
  - nlohmann_json
  - yaml-cpp-static
  - zlib
  - sysroot_linux-64=2.28
