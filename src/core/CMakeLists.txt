add_room(core USES Boost::headers Threads::Threads)
target_link_libraries(shardlab_core PUBLIC fmt::fmt)

file(GLOB_RECURSE configs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/shipped_files.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/configs -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_configs.cmake
  DEPENDS ${configs} ${PROJECT_SOURCE_DIR}/cmake/embed_configs.cmake)
target_sources(shardlab_core PRIVATE ${embedded})
