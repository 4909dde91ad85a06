voxsmith_component(prune PUBLIC voxsmith_graph voxsmith_isa voxsmith_target
                   PRIVATE voxsmith_cpu voxsmith_data ${CMAKE_DL_LIBS} TEST voxsmith_cpu)
