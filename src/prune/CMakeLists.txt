voxsmith_component(prune PUBLIC voxsmith_graph voxsmith_isa PRIVATE ${CMAKE_DL_LIBS})
