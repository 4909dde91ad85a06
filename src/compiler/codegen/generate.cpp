#include "compiler/codegen/generate.hpp"

#include <algorithm>
#include <utility>

#include "compiler/codegen/stage_emitter.hpp"
#include "compiler/codegen/weight_ring.hpp"
#include "engine/isa/encoding.hpp"

namespace voxsmith::compiler {
namespace {

class Assembler {
 public:
  Assembler(const Machine& machine, Program& program) : machine_(machine), program_(program) {}

  /// `streams_weights` marks a Conv that starts before its weights have all arrived.
  void add(isa::Instruction instruction, int32_t layer, bool streams_weights = false) {
    const isa::Queue own = instruction.queue();
    for (int queue = 0; queue < isa::kQueues; ++queue) {
      int64_t& wait = instruction.wait[queue];
      wait = machine_.overlap ? std::max<int64_t>(0, wait - earlier_[queue])
                              : segment_.streams[queue].length();
    }
    instruction.wait[own] = 0;
    if (streams_weights) {
      instruction.wait[isa::kWeightsQueue] = 0;
    }
    const isa::EncodedInstruction bytes = isa::encode(instruction);
    encoded_[own].insert(encoded_[own].end(), bytes.begin(), bytes.end());
    segment_.streams[own].layers.push_back(layer);
  }

  void end_segment(std::optional<NormalizeStep> then) {
    for (int queue = 0; queue < isa::kQueues; ++queue) {
      segment_.streams[queue].offset = append_constants(program_.constants, encoded_[queue]);
      earlier_[queue] += segment_.streams[queue].length();
      encoded_[queue].clear();
    }
    segment_.then = std::move(then);
    program_.segments.push_back(std::exchange(segment_, {}));
  }

 private:
  const Machine& machine_;
  Program& program_;
  Segment segment_;
  std::array<std::vector<uint8_t>, isa::kQueues> encoded_;
  Progress earlier_{};  ///< Instructions in the segments before this one.
};

/// Adds the weight loads, cuts the listing into segments at its host steps, and appends each
/// queue's encoded stream to the program's constants. Without Machine::overlap, every instruction
/// waits for all that come before it.
void assemble(Listing listing, const WeightImage& image, const Machine& machine, Program& program) {
  plan_ring(listing, image, machine);
  Assembler assembler(machine, program);
  auto host_step = listing.host_steps.begin();
  for (size_t index = 0; index < listing.instructions.size(); ++index) {
    if (host_step != listing.host_steps.end() && host_step->before == index) {
      image.locate_parameters(*host_step);
      assembler.end_segment(host_step->step);
      ++host_step;
    }
    const ListedInstruction& listed = listing.instructions[index];
    bool streams_weights = false;
    if (listed.loads_weights) {
      const WeightImage::Packed& packed = image[listed.weights];
      assembler.add({isa::LoadWeights{packed.offset / isa::kWordBytes, packed.entries}},
                    listed.layer);
      streams_weights = packed.entries > machine.ring_capacity();
    }
    assembler.add(listed.instruction, listed.layer, streams_weights);
  }
  assembler.end_segment(std::nullopt);
}

std::vector<Placement> placements(const std::vector<EnginePort>& ports, const TensorHomes& homes) {
  std::vector<Placement> result;
  for (const EnginePort& port : ports) {
    result.push_back(port.placement);
    result.back().offset = homes.byte_offset(port.tensor);
  }
  return result;
}

}  // namespace

Program generate_program(const EngineGraph& graph, const Schedule& schedule, Machine machine) {
  Program program;
  TensorHomes homes(graph, schedule);
  Listing listing = list_instructions(graph, schedule, machine, homes, program.constants);
  const WeightImage image(listing, program.constants);
  // A list that is accumulated in chunks takes more entries than it would whole.
  machine.weights_stay = machine.weights_stay && image.total_entries() <= machine.ring_capacity();
  assemble(std::move(listing), image, machine, program);

  program.region_bytes[isa::kConstantsRegion] = std::ssize(program.constants);
  for (const isa::Region region : {isa::kInputRegion, isa::kOutputRegion, isa::kScratchRegion}) {
    program.region_bytes[region] = homes.region_bytes(region);
  }
  program.inputs = placements(graph.inputs, homes);
  program.outputs = placements(graph.outputs, homes);
  program.weights_stay = machine.weights_stay;
  return program;
}

}  // namespace voxsmith::compiler
