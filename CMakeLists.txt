cmake_minimum_required(VERSION 3.29)
project(voxsmith VERSION 0.1.0 LANGUAGES C CXX)

option(VOXSMITH_DEVELOPER "Build the tests, and treat warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Components.cmake)

# What users run, as opposed to the tests.
add_custom_target(product ALL)
# Folders that hold RTL attach their Verilator lint runs to this.
add_custom_target(lint_rtl)

# In dependency order.
foreach(folder IN ITEMS
    src/base src/isa src/target src/graph src/onnx src/data src/quant src/cpu src/calibrate
    src/compare runtime src/program
    src/hardware src/sim src/cost src/lower src/schedule src/codegen src/explore src/prune
    src/train src/handoff src/synth src/report src/flow src/cli python)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)
