#include "compiler/codegen/footprint.hpp"

#include <fmt/format.h>

#include "compiler/codegen/listing.hpp"
#include "compiler/codegen/tensor_homes.hpp"

namespace voxsmith::compiler {

int64_t least_footprint(const QuantizedGraph& source, const EngineGraph& graph,
                        const Schedule& schedule) {
  TensorHomes homes(graph, schedule);
  std::array<int64_t, isa::kRegions> bytes{};
  const auto require_addressable = [&](const Step& step) {
    for (const isa::Region region : {isa::kInputRegion, isa::kOutputRegion, isa::kScratchRegion}) {
      bytes[region] = homes.region_bytes(region);
    }
    for (int region = 0; region < isa::kRegions; ++region) {
      if (bytes[region] > kLargestRegion) {
        throw region_too_large(fmt::format("node '{}'", source.nodes[step.layer].name),
                               static_cast<isa::Region>(region));
      }
    }
  };
  for (const Step& step : graph.steps) {
    bytes[isa::kConstantsRegion] += step.ring_entries() * isa::kEntryBytes;
    require_addressable(step);
  }
  for (const ScheduledStage& scheduled : schedule.stages) {
    const Stage stage =
        make_stage(graph, scheduled.first_step, scheduled.last_step, schedule.resident);
    bytes[isa::kConstantsRegion] +=
        TiledStage(graph, stage, scheduled.tiling, false).tiles() * isa::kInstructionBytes;
    homes.place_output(scheduled);
    require_addressable(graph.steps[scheduled.last_step]);
  }
  return bytes[0] + bytes[1] + bytes[2] + bytes[3];
}

}  // namespace voxsmith::compiler
