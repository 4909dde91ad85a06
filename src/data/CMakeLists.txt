voxsmith_component(data PUBLIC voxsmith_base)
