cmake_minimum_required(VERSION 3.25)
project(shardlab_examples LANGUAGES CXX)

find_package(shardlab 0.1 REQUIRED)

foreach(example fit_and_train move_to_ascend)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE shardlab::shardlab)
endforeach()
