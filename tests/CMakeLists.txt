find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB rooms CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(room IN LISTS rooms)
  get_filename_component(folder ${room} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
