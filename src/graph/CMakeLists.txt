voxsmith_component(graph PUBLIC voxsmith_base)
