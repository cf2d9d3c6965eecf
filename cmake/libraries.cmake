# Finds the libraries, and names all that are missing at once. Open MPI is not among them: it is loaded under mpirun.
find_package(Boost 1.74 QUIET CONFIG COMPONENTS program_options)
find_package(Eigen3 QUIET NO_MODULE)
find_package(ICU QUIET COMPONENTS uc)
find_package(PkgConfig QUIET)
find_package(Threads REQUIRED)
find_package(ZLIB QUIET)
find_package(nlohmann_json QUIET)
find_package(yaml-cpp QUIET)
if(SHARDLAB_PORTABLE)
  # As headers alone, since their shared libraries need a newer C++ runtime than the hosts have.
  foreach(library fmt spdlog)
    find_path(${library}_FOUND NAMES ${library}/format.h ${library}/spdlog.h)
    add_library(${library}::${library} INTERFACE IMPORTED)
    target_include_directories(${library}::${library} INTERFACE ${${library}_FOUND})
    target_compile_definitions(${library}::${library} INTERFACE FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL)
  endforeach()
else()
  find_package(fmt QUIET)
  find_package(spdlog QUIET)
endif()
if(PkgConfig_FOUND)
  pkg_check_modules(RE2 QUIET IMPORTED_TARGET re2)  # Debian ships no CMake package for it
endif()

set(missing "")
foreach(library Boost Eigen3 ICU PkgConfig RE2 ZLIB fmt nlohmann_json spdlog yaml-cpp)
  if(NOT ${library}_FOUND)
    list(APPEND missing ${library})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "To build shardlab, this host lacks ${missing}. scripts/demo.sh installs them, or activate the "
    "conda environment of environment.yml. A wheel needs none of them: see docs/tasks/install.md.")
endif()

set_property(TARGET PkgConfig::RE2 PROPERTY INTERFACE_COMPILE_OPTIONS "")  # its -pthread would void the precompiled header
set(YAML_CPP_TARGET $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)  # renamed in 0.8
