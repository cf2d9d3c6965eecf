file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp support/*.cpp)
add_executable(shardlab ${sources})
compile_by_folder(shardlab)
target_compile_options(shardlab PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(shardlab PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(shardlab PRIVATE SHARDLAB_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardlab PRIVATE shardlab_monitor Boost::program_options spdlog::spdlog)
set_target_properties(shardlab PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)  # for libraries outside the system's folders
