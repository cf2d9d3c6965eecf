add_room(report COLD ROOMS diagnose lessons calibrate microbench USES nlohmann_json::nlohmann_json)

file(GLOB assets CONFIGURE_DEPENDS html/*.js html/*.css html/*.html)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR}/html -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_assets.cmake
  DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/embed_assets.cmake)
target_sources(shardlab_report PRIVATE ${embedded})
