find_package(CLI11 REQUIRED CONFIG)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(voxsmith ${sources})
target_link_libraries(voxsmith PRIVATE voxsmith_flow CLI11::CLI11)
# Parsing arguments takes no time worth the longer build.
target_compile_options(voxsmith PRIVATE -O0)
# Until every part has its implementation, a command works as soon as its own parts do.
target_link_options(voxsmith PRIVATE -Wl,--unresolved-symbols=ignore-all)
add_dependencies(product voxsmith)
