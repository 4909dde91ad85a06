voxsmith_component(cpu PUBLIC voxsmith_base voxsmith_quant voxsmith_graph)

find_package(hwy REQUIRED CONFIG GLOBAL)
target_link_libraries(voxsmith_cpu PRIVATE hwy::hwy)
# -O2 alone leaves loops of unknown length scalar.
set_source_files_properties(float_convolution.cpp float_executor.cpp
                            PROPERTIES COMPILE_OPTIONS -O3)
