#include "compiler/codegen/tensor_homes.hpp"

#include "base/integers.hpp"
#include "compiler/codegen/listing.hpp"

namespace voxsmith::compiler {

TensorHomes::TensorHomes(const EngineGraph& graph, const Schedule& schedule)
    : graph_(graph),
      schedule_(schedule),
      lifetimes_(lifetimes(graph)),
      homes_(graph.tensors.size()) {
  const int steps = static_cast<int>(graph.steps.size());
  for (const EnginePort& port : graph.inputs) {
    place_in_ddr(port.tensor, isa::kInputRegion, 0, steps);
  }
  // State ends the input region and starts the output region, so the runtime can overlap the two.
  for (const bool is_state : {true, false}) {
    for (const EnginePort& port : graph.outputs) {
      if (port.is_state == is_state) {
        place_in_ddr(port.tensor, isa::kOutputRegion, 0, steps);
      }
    }
  }
}

void TensorHomes::place_output(const ScheduledStage& stage) {
  const TensorId tensor = graph_.steps[stage.last_step].output;
  if (schedule_.resident[tensor]) {
    const Span& span = schedule_.resident_at[tensor];
    homes_[tensor].storage = buffer_.claim(whole_tensor(span.begin, graph_.tensors[tensor]), span);
  } else if (homes_[tensor].storage == nullptr) {
    place_in_ddr(tensor, isa::kScratchRegion, stage.first_step, lifetimes_[tensor].last);
  }
}

int64_t TensorHomes::byte_offset(TensorId tensor) const {
  return homes_[tensor].storage->view().base * isa::kWordBytes;
}

int64_t TensorHomes::region_bytes(isa::Region region) const {
  return arenas_[region].high_water() * isa::kWordBytes;
}

void TensorHomes::place_in_ddr(TensorId tensor, isa::Region region, int first_step, int last_step) {
  const Axes& size = graph_.tensors[tensor];
  const int64_t words = round_up(volume(size), kBurstAlignment / isa::kWordBytes);
  arenas_[region].advance_to(first_step);
  const Span span = arenas_[region].allocate(words, last_step);
  homes_[tensor] = {region, regions_[region].claim(whole_tensor(span.begin, size), span)};
}

}  // namespace voxsmith::compiler
