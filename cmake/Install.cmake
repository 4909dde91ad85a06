# `cmake --install` gives the command, the drivers, and the C++ library with its CMake package. A
# wheel is the Python package with the command and the drivers inside it. The RTL, the board files
# and the report's page are compiled in, so no data folder has to be found.
if(SKBUILD)
  set(root voxsmith/)
endif()

# The modules go to lib, never lib64, where the RPATHs point.
install(TARGETS voxsmith RUNTIME DESTINATION ${root}bin)
install(TARGETS voxsmith_itk voxsmith_video LIBRARY DESTINATION ${root}lib)
if(TARGET voxsmith_train)
  install(TARGETS voxsmith_train LIBRARY DESTINATION ${root}lib)
endif()
install(DIRECTORY runtime DESTINATION ${root}share/voxsmith
        REGEX "/(__pycache__|CMakeLists.txt|voxsmith-board|voxsmith-card|.*\\.(o|a|so))$" EXCLUDE)

set(stub ${PROJECT_BINARY_DIR}/python/voxsmith/_core.pyi)
if(SKBUILD)
  install(TARGETS voxsmith_python LIBRARY DESTINATION ${root})
  install(FILES ${stub} DESTINATION ${root})
  return()
endif()

set(VOXSMITH_SITE_PACKAGES "" CACHE PATH "Where to install the Python package too, if anywhere")
if(VOXSMITH_SITE_PACKAGES)
  install(TARGETS voxsmith_python LIBRARY DESTINATION ${VOXSMITH_SITE_PACKAGES}/voxsmith)
  install(FILES ${stub} DESTINATION ${VOXSMITH_SITE_PACKAGES}/voxsmith)
  install(DIRECTORY python/voxsmith DESTINATION ${VOXSMITH_SITE_PACKAGES}
          PATTERN __pycache__ EXCLUDE)
endif()

# Adds `target`, and each library of ours that it links, to the list `libraries`.
function(voxsmith_collect target)
  if(target IN_LIST libraries OR NOT target MATCHES "^voxsmith_" OR NOT TARGET ${target})
    return()
  endif()
  list(APPEND libraries ${target})
  get_target_property(linked ${target} LINK_LIBRARIES)
  string(REGEX MATCHALL "voxsmith_[a-z_]+" linked "${linked}")
  foreach(dependency IN LISTS linked)
    voxsmith_collect(${dependency})
  endforeach()
  return(PROPAGATE libraries)
endfunction()

set(libraries "")
voxsmith_collect(voxsmith_flow)
foreach(library IN LISTS libraries)
  string(REPLACE voxsmith_ "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
endforeach()
target_compile_features(voxsmith_base INTERFACE cxx_std_20)
install(TARGETS ${libraries} EXPORT voxsmith ARCHIVE DESTINATION lib
        INCLUDES DESTINATION include/voxsmith)
install(DIRECTORY src/ DESTINATION include/voxsmith FILES_MATCHING PATTERN *.hpp
        REGEX "/src/(cli|data/video|optimize/train|report/(page|devices)|sim/rtl/shim)$" EXCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(voxsmithConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT voxsmith NAMESPACE voxsmith:: FILE voxsmithTargets.cmake
        DESTINATION lib/cmake/voxsmith)
install(FILES cmake/voxsmithConfig.cmake ${PROJECT_BINARY_DIR}/voxsmithConfigVersion.cmake
        DESTINATION lib/cmake/voxsmith)
