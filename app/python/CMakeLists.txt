if(NOT SHARDLAB_PYTHON)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_DIR
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)

# From Python 3.12 on, one module serves every later version.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS module.cpp signals.cpp training.cpp)
target_compile_definitions(_core PRIVATE SHARDLAB_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE shardlab_report nlohmann_json::nlohmann_json)
# Other modules in the process have their own fmt, Boost and C++ runtime, which must not meet ours.
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  install(TARGETS _core DESTINATION shardlab)
  install(TARGETS shardlab DESTINATION shardlab/bin)
  return()
endif()

# The package as a wheel has it, for the tests: put build/python on PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/shardlab)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(_core shardlab)
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/shardlab ${package}/bin/shardlab SYMBOLIC)
file(GLOB entries CONFIGURE_DEPENDS shardlab/*)
foreach(entry IN LISTS entries)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
