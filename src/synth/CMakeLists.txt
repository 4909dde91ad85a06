voxsmith_component(synth PUBLIC voxsmith_hardware PRIVATE voxsmith_handoff)
voxsmith_embed(voxsmith_synth yosys_support_files rtl/yosys/*.sv)
