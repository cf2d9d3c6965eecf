# Another compiler's new warnings must not stop a user's build.
if("${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^(GNU 12\\.2|Clang 16)\\.")
  set(errors -Werror)
endif()

add_library(shardlab_options INTERFACE)
target_include_directories(shardlab_options INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
# Contraction is off so that a result never depends on where the compiler chose to fuse a multiply and an add.
target_compile_options(shardlab_options INTERFACE
  -Wall -Wextra -Wshadow ${errors} -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
  -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  target_compile_options(shardlab_options INTERFACE -Wno-psabi)  # notes on what GCC 9 did
endif()
# The rooms also go into the Python module. Hidden symbols are called as directly as in a program.
target_compile_options(shardlab_options INTERFACE -fPIC -fvisibility=hidden)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # It is the default at -O2 but not at -O1, and from GCC 12.4 on that difference voids the precompiled header.
  target_compile_options(shardlab_options INTERFACE -mvzeroupper)
endif()
if(SHARDLAB_PORTABLE)
  target_link_options(shardlab_options INTERFACE -static-libstdc++ LINKER:--exclude-libs,ALL)
endif()

# Most of a file's compile time goes to library headers and their templates. So the common headers are compiled once,
# and the files of each folder as one unit. Their private names must then differ.
option(SHARDLAB_UNITY "Compile the files of each folder as one unit, with precompiled library headers" ON)
if(SHARDLAB_UNITY)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/library_headers.cpp CONTENT "")
  add_library(shardlab_library_headers OBJECT ${PROJECT_BINARY_DIR}/library_headers.cpp)
  target_link_libraries(shardlab_library_headers PRIVATE shardlab_options Boost::headers fmt::fmt Threads::Threads)
  target_precompile_headers(shardlab_library_headers PRIVATE
    <algorithm> <array> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional> <ranges> <set>
    <span> <string> <variant> <vector> <boost/algorithm/string.hpp> <fmt/format.h>)
endif()

function(compile_by_folder target)
  if(NOT SHARDLAB_UNITY)
    return()
  endif()
  if(NOT SHARDLAB_SANITIZE)  # under which the rooms' options differ too much to share one
    target_precompile_headers(${target} REUSE_FROM shardlab_library_headers)
  endif()
  target_link_libraries(${target} PRIVATE Boost::headers fmt::fmt)  # for the macros that those were compiled with
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# add_room(NAME [COLD|SCALAR] ROOMS earlier... USES library...) makes shardlab_NAME from the sources of the current folder.
# A COLD room works once a command or a step, so it is optimised less and compiles sooner. A SCALAR one updates
# small records field by field, and a vector load of fields that were just stored one by one stalls the core.
function(add_room name)
  cmake_parse_arguments(ROOM "COLD;SCALAR" "" "ROOMS;USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  add_library(shardlab_${name} STATIC ${sources})
  compile_by_folder(shardlab_${name})
  if(ROOM_COLD)
    target_compile_options(shardlab_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  if(ROOM_SCALAR)
    target_compile_options(shardlab_${name} PRIVATE -fno-tree-slp-vectorize)
  endif()
  set_target_properties(shardlab_${name} PROPERTIES LINKER_LANGUAGE CXX)
  foreach(room IN LISTS ROOM_ROOMS)
    if(NOT TARGET shardlab_${room})
      message(FATAL_ERROR "Room ${name} uses ${room}, which does not come before it")
    endif()
    target_link_libraries(shardlab_${name} PUBLIC shardlab_${room})
  endforeach()
  target_link_libraries(shardlab_${name} PUBLIC shardlab_options PRIVATE ${ROOM_USES})
endfunction()

# add_room_tests(NAME USES library...) makes NAME_tests from the *_test.cpp files of the current folder.
function(add_room_tests name)
  cmake_parse_arguments(ROOM "" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_tests ${sources})
  compile_by_folder(${name}_tests)
  target_compile_options(${name}_tests PRIVATE -O1)
  target_compile_definitions(${name}_tests PRIVATE SHARDLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE shardlab_${name} GTest::gmock_main ${ROOM_USES})
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
