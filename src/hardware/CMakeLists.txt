voxsmith_component(hardware PUBLIC voxsmith_target PRIVATE voxsmith_isa)
voxsmith_embed(voxsmith_hardware engine_rtl_files
               rtl/prim/*.sv rtl/mem/*.sv rtl/conv/*.sv rtl/vector/*.sv rtl/dma/*.sv rtl/ctrl/*.sv)
