# One program runs the same tests in one process and under mpirun.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(transport_tests ${sources})
target_compile_options(transport_tests PRIVATE -O1)
target_link_libraries(transport_tests PRIVATE shardlab_collectives shardlab_frameworks GTest::gmock MPI::MPI_CXX)

set(mpirun ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root -np)
set(program $<TARGET_FILE:transport_tests>)
add_test(NAME transport.alone COMMAND ${program} --gtest_filter=-LastOfAll.*:EveryAlgorithm.*:MpiOracle.*)
foreach(ranks 1 2 3 8)
  add_test(NAME transport.ranks_${ranks} COMMAND ${mpirun} ${ranks} ${program} --gtest_filter=-LastOfAll.*:EveryAlgorithm.*)
endforeach()
add_test(NAME transport.tcp COMMAND ${mpirun} 3 --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo
  ${program} --gtest_filter=-LastOfAll.*:EveryAlgorithm.*)
add_test(NAME transport.hosts COMMAND ${PROJECT_SOURCE_DIR}/tests/support/mpirun_on_hosts.sh ${MPIEXEC_EXECUTABLE} 3
  ${program} --gtest_filter=-LastOfAll.*:EveryAlgorithm.*)
add_test(NAME transport.file_size_limit COMMAND sh -c "ulimit -f 524288 && exec \"$@\"" sh
  ${mpirun} 2 ${program} --gtest_filter=-LastOfAll.*:EveryAlgorithm.*:MpiOracle.*)
add_test(NAME transport.every_algorithm COMMAND ${mpirun} 17 ${program} --gtest_filter=EveryAlgorithm.*)
add_test(NAME transport.failure COMMAND ${mpirun} 3 ${program} --gtest_filter=LastOfAll.*)

set_tests_properties(transport.tcp PROPERTIES ENVIRONMENT SHARDLAB_SHELF_MIB=0)
set_tests_properties(transport.ranks_3 PROPERTIES ENVIRONMENT SHARDLAB_SHELF_MIB=1)  # so that it overflows

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
