# An object library, since nothing refers to the functions that stand in for the C and C++ libraries'.
add_library(stand_ins OBJECT fresh_memory.cpp storage_calls.cpp)
target_link_libraries(stand_ins PRIVATE shardlab_options ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "(fresh_memory|storage_calls|_test)\\.cpp$")
add_executable(campaign ${sources})
target_compile_definitions(campaign PRIVATE SHARDLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
compile_by_folder(campaign)
add_executable(fresh_memory_tests fresh_memory_test.cpp)
target_link_libraries(fresh_memory_tests PRIVATE GTest::gtest_main)
add_executable(shard_reads_tests shard_reads_test.cpp)
target_link_libraries(shard_reads_tests PRIVATE GTest::gmock)
foreach(program campaign fresh_memory_tests shard_reads_tests)
  target_compile_options(${program} PRIVATE -O1)
  target_link_libraries(${program} PRIVATE stand_ins shardlab_api nlohmann_json::nlohmann_json)
endforeach()

set(mpirun ${MPIEXEC_EXECUTABLE} --oversubscribe --allow-run-as-root -np)
add_test(NAME campaign.runs COMMAND campaign runs 0-39)
add_test(NAME campaign.runs_on_ranks COMMAND ${mpirun} 2 $<TARGET_FILE:campaign> runs 40-54)
add_test(NAME campaign.storage COMMAND campaign storage 0)
add_test(NAME campaign.fresh_memory COMMAND fresh_memory_tests)
add_test(NAME campaign.shard_reads COMMAND ${mpirun} 4 $<TARGET_FILE:shard_reads_tests>)

# Open MPI leaves memory behind in libraries that it has unloaded.
set_tests_properties(campaign.runs_on_ranks campaign.shard_reads PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 1800)
