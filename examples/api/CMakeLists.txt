cmake_minimum_required(VERSION 3.25)
project(fit_and_train LANGUAGES CXX)

find_package(shardlab 0.1 REQUIRED)

add_executable(fit_and_train fit_and_train.cpp)
target_link_libraries(fit_and_train PRIVATE shardlab::shardlab)
