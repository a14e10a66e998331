# Builds spiral.cc against an installed C++ client. docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.16)
project(spiral CXX)

find_package(tensord 0.1 REQUIRED)
add_executable(spiral spiral.cc)
target_link_libraries(spiral PRIVATE tensord::tensord)
