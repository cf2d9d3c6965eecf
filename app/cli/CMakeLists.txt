add_subdirectory(sweep)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(shardlab ${sources})
set_target_properties(shardlab PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(help.cpp PROPERTIES COMPILE_DEFINITIONS SHARDLAB_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardlab PRIVATE shardlab_sweep shardlab_monitor Boost::program_options spdlog::spdlog)
set_target_properties(shardlab PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)  # for libraries outside the system's folders
