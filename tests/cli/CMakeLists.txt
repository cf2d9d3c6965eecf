find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Debian installs Selenium and jsonschema for its own Python, which need not be the first on the path.
find_program(SHARDLAB_DEBIAN_PYTHON python3 HINTS $ENV{CONDA_PREFIX}/bin /usr/bin)

set(timeout_s 900)
if(SHARDLAB_SANITIZE)
  set(timeout_s 3600)
  set(sanitizer_environment SHARDLAB_TEST_TIMEOUT_S=1200)
endif()

# The outside project takes this build's generator, since a host may have no other.
set(environment SHARDLAB=$<TARGET_FILE:shardlab> MPIRUN=${MPIEXEC_EXECUTABLE} ${sanitizer_environment}
  CMAKE_GENERATOR=${CMAKE_GENERATOR})

file(GLOB modules CONFIGURE_DEPENDS *_test.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  set(python Python3::Interpreter)
  if(name MATCHES "browser_test|schema_test")
    set(python ${SHARDLAB_DEBIAN_PYTHON})
  endif()
  add_test(NAME cli.${name} COMMAND ${python} -B -m unittest --verbose ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.${name} PROPERTIES TIMEOUT ${timeout_s} ENVIRONMENT "${environment}")
endforeach()
