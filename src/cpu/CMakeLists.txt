voxsmith_component(cpu PUBLIC voxsmith_base voxsmith_quant $<TARGET_NAME_IF_EXISTS:voxsmith_graph>)
