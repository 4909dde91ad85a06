voxsmith_component(calibrate PUBLIC voxsmith_graph voxsmith_quant PRIVATE voxsmith_cpu
                   TEST voxsmith_cpu)
