find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "A wheel needs Python's headers and nanobind")
  endif()
  message(WARNING "Python or nanobind was not found, so this build has no Python module")
  return()
endif()

nanobind_add_module(voxsmith_python NB_SUPPRESS_WARNINGS NOMINSIZE bindings.cpp)
target_link_libraries(voxsmith_python PRIVATE voxsmith_flow)
target_link_options(voxsmith_python PRIVATE -Wl,--exclude-libs,ALL)
target_compile_options(voxsmith_python PRIVATE -O0)

# The package lies whole in the build folder, which ./dev puts on PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/voxsmith)
set_target_properties(voxsmith_python PROPERTIES
                      OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH $ORIGIN/lib)
file(MAKE_DIRECTORY ${package})
nanobind_add_stub(voxsmith_stub MODULE _core PYTHON_PATH ${package} OUTPUT ${package}/_core.pyi
                  DEPENDS voxsmith_python)
add_dependencies(product voxsmith_stub)
file(GLOB sources CONFIGURE_DEPENDS voxsmith/*.py voxsmith/py.typed)
foreach(source IN LISTS sources ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
