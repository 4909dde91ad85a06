voxsmith_component(codegen PUBLIC voxsmith_lower PRIVATE voxsmith_inspect voxsmith_timing
                   TEST voxsmith_bundle voxsmith_cpu voxsmith_functional voxsmith_reference
                        voxsmith_schedule voxsmith_timing voxsmith_verilated)
