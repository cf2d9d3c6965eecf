if(NOT SHARDLAB_PYTHON)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(environment SHARDLAB=$<TARGET_FILE:shardlab> MPIRUN=${MPIEXEC_EXECUTABLE} PYTHONDONTWRITEBYTECODE=1
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli)
file(GLOB modules CONFIGURE_DEPENDS *_test.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  add_test(NAME python.${name} COMMAND Python::Interpreter -m unittest --verbose ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python.${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
endforeach()
