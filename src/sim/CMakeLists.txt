voxsmith_component(sim PUBLIC voxsmith_isa voxsmith_target
                   PRIVATE voxsmith_hardware ${CMAKE_DL_LIBS} TEST voxsmith_cost)
voxsmith_embed(voxsmith_sim shim_files src/sim/shim/*)
