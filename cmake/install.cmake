include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS shardlab)
install(FILES README.md README.zh-CN.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

# The public API: the rooms up to training/diagnose, as one archive.
add_library(shardlab_library STATIC)
foreach(room core kernels hardware io logs model program data scenario frameworks collectives compile edits predict
    search execute checkpoint pitfalls run resilience api diagnose)
  target_sources(shardlab_library PRIVATE $<TARGET_OBJECTS:shardlab_${room}>)
endforeach()
set_target_properties(shardlab_library PROPERTIES OUTPUT_NAME shardlab EXPORT_NAME shardlab LINKER_LANGUAGE CXX)
target_compile_features(shardlab_library INTERFACE cxx_std_20)
target_link_libraries(shardlab_library PRIVATE fmt::fmt ${YAML_CPP_TARGET} ICU::uc ${CMAKE_DL_LIBS} Threads::Threads
  PkgConfig::RE2 ZLIB::ZLIB)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardlab)
install(TARGETS shardlab_library EXPORT shardlab-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/shardlab TYPE INCLUDE)
install(EXPORT shardlab-targets NAMESPACE shardlab:: DESTINATION ${package_folder})
write_basic_package_version_file(shardlab-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/shardlab-config.cmake ${PROJECT_BINARY_DIR}/shardlab-config-version.cmake
  DESTINATION ${package_folder})

# install_generated(KIND PATH) installs what `shardlab generate KIND` prints.
function(install_generated kind path)
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH folder)
  set(file ${PROJECT_BINARY_DIR}/generated/${name})
  add_custom_command(OUTPUT ${file} COMMAND shardlab generate ${kind} > ${file} DEPENDS shardlab)
  add_custom_target(shardlab_${kind}_file ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
  install_generated(man ${CMAKE_INSTALL_MANDIR}/man1/shardlab.1)
  install_generated(completion ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/shardlab)
  install_generated(schema ${CMAKE_INSTALL_DATADIR}/shardlab/scenario.schema.json)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The shardlab maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Emulator of distributed large-model training")
set(CPACK_PACKAGE_DESCRIPTION "Tells whether a job fits on Huawei Ascend or other cards and how long a step takes,
searches for sharding plans, and rehearses recovery by really training on the CPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libfmt-dev, libicu-dev, libre2-dev, libyaml-cpp-dev, pkgconf, zlib1g-dev")
include(CPack)
