# voxsmith_component(NAME [PUBLIC libs...] [PRIVATE libs...] [TEST libs...])
#
# Makes the library voxsmith_NAME from the current folder's sources, and the test program
# NAME_tests from tests/NAME/*.cpp. TEST names libraries that only those tests need.
function(voxsmith_component name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE;TEST" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(voxsmith_${name} STATIC ${sources})
  target_include_directories(voxsmith_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(voxsmith_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(VOXSMITH_DEVELOPER AND tests)
    add_executable(${name}_tests ${tests})
    # Tests spend their time in the libraries; optimising them only slows the build.
    target_compile_options(${name}_tests PRIVATE -O0)
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_tests PRIVATE voxsmith_${name} ${arg_TEST} GTest::gtest_main)
    set_target_properties(${name}_tests PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()

# voxsmith_embed(TARGET FUNCTION globs...)
#
# Compiles files into TARGET, so that an installed program needs nothing beside it. It defines
# `std::span<const EmbeddedFile> voxsmith::FUNCTION()`. Globs and names are relative to the root.
function(voxsmith_embed target function)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE globs)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${globs})
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR} "-Dfiles=${files}"
            -Dfunction=${function} -Doutput=${output} -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
