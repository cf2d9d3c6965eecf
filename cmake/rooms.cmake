# Another compiler's new warnings must not stop a user's build.
if("${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^(GNU 12\\.2|Clang 16)\\.")
  set(errors -Werror)
endif()

add_library(shardlab_options INTERFACE)
target_include_directories(shardlab_options INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
# Contraction is off so that a result never depends on where the compiler chose to fuse a multiply and an add.
target_compile_options(shardlab_options INTERFACE
  -Wall -Wextra -Wshadow ${errors} -Wno-missing-field-initializers -ffp-contract=off)

# add_room(NAME ROOMS earlier... USES library...) makes shardlab_NAME from the sources of the current folder.
function(add_room name)
  cmake_parse_arguments(ROOM "" "" "ROOMS;USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  add_library(shardlab_${name} STATIC ${sources})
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
  target_compile_options(${name}_tests PRIVATE -O1)
  target_compile_definitions(${name}_tests PRIVATE SHARDLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE shardlab_${name} GTest::gmock_main ${ROOM_USES})
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
