find_package(tomlplusplus REQUIRED CONFIG GLOBAL)
voxsmith_component(target PUBLIC voxsmith_base
                   PRIVATE voxsmith_isa $<BUILD_INTERFACE:tomlplusplus::tomlplusplus>)
voxsmith_embed(voxsmith_target board_files boards/*.toml)
