cmake_minimum_required(VERSION 3.29)
project(prune_and_compile LANGUAGES C CXX)

find_package(voxsmith 0.1 REQUIRED CONFIG)
add_executable(prune_and_compile main.cpp)
target_link_libraries(prune_and_compile PRIVATE voxsmith::flow)
