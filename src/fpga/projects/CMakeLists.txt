find_package(nlohmann_json REQUIRED CONFIG)
voxsmith_component(projects PUBLIC voxsmith_rtl PRIVATE voxsmith_isa nlohmann_json::nlohmann_json)
voxsmith_embed(voxsmith_projects system_files
               systems/xilinx/*.tcl systems/xilinx/*.sh systems/ulx3s/*.py systems/ulx3s/*.v
               runtime/c/*.c runtime/c/*.h runtime/c/Makefile runtime/pynq/voxsmith_pynq/*.py)
