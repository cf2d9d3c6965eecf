add_room_tests(sweep)

find_package(Python3 REQUIRED COMPONENTS Interpreter)

file(GLOB modules CONFIGURE_DEPENDS *_test.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  add_test(NAME cli.${name} COMMAND Python3::Interpreter -B -m unittest --verbose ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.${name} PROPERTIES
    TIMEOUT 900 ENVIRONMENT "SHARDLAB=$<TARGET_FILE:shardlab>;MPIRUN=${MPIEXEC_EXECUTABLE}")
endforeach()
