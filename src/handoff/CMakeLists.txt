find_package(nlohmann_json REQUIRED CONFIG)
voxsmith_component(handoff PUBLIC voxsmith_hardware PRIVATE voxsmith_isa nlohmann_json::nlohmann_json)
voxsmith_embed(voxsmith_handoff system_files
               systems/xilinx/*.tcl systems/ulx3s/*.py runtime/pynq/voxsmith_pynq/*.py)
