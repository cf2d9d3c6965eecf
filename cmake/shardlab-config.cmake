# Defines shardlab::shardlab, a static library for the headers in include/shardlab/.
include(CMakeFindDependencyMacro)
find_dependency(ICU COMPONENTS uc)
find_dependency(MPI COMPONENTS CXX)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(yaml-cpp)
include(${CMAKE_CURRENT_LIST_DIR}/shardlab-targets.cmake)
