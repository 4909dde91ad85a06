find_package(ZLIB REQUIRED)
voxsmith_component(program
  PUBLIC voxsmith_base voxsmith_data voxsmith_isa voxsmith_quant voxsmith_target
  PRIVATE ZLIB::ZLIB
  TEST voxsmith_codegen voxsmith_cpu voxsmith_sim)
