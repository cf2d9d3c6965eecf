# The kernels and their tests alone. They need only headers and GoogleTest's source, so they build for another CPU with
# no libraries of that CPU's.
cmake_minimum_required(VERSION 3.25)
project(cross_kernels LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_FLAGS -O2)
set(SHARDLAB_UNITY OFF)
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
include(${PROJECT_SOURCE_DIR}/cmake/rooms.cmake)

add_library(Eigen3::Eigen INTERFACE IMPORTED)
target_include_directories(Eigen3::Eigen INTERFACE /usr/include/eigen3)
add_library(shardlab_core INTERFACE)
target_compile_definitions(shardlab_core INTERFACE FMT_HEADER_ONLY)
target_compile_options(shardlab_core INTERFACE "SHELL:-include fmt/format.h")
add_subdirectory(${PROJECT_SOURCE_DIR}/src/kernels kernels)

file(GLOB tests ../*_test.cpp)
add_executable(kernels_tests ${tests})
target_compile_options(kernels_tests PRIVATE -O1)
target_link_libraries(kernels_tests PRIVATE shardlab_kernels gmock_main)
