voxsmith_component(codegen PUBLIC voxsmith_target PRIVATE voxsmith_schedule
                   TEST voxsmith_schedule voxsmith_cpu voxsmith_program voxsmith_sim)
