#include "bundle/runner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "bundle/program_file.hpp"
#include "internal.h"

namespace voxsmith {
namespace {

constexpr int64_t kMostCycles = int64_t{1} << 40;
constexpr int64_t kPastAnyTimeoutNs = int64_t{1} << 47;
/// A simulator has no clock of its own to check.
constexpr double kAnyClockMhz = 100;

Shape shape_of(const voxsmith_placed_port& port) {
  return {port.step_channels, std::to_array(port.layout.extent)};
}

}  // namespace

struct Runner::Loaded {
  Device* device = nullptr;
  /// Time stands still until the device can tell that it will never finish. So a slow simulation
  /// never times out, and a hang does at once.
  int64_t now_ns = 0;
  voxsmith_engine engine{};
  voxsmith_model* model = nullptr;

  static Loaded& of(void* context) { return *static_cast<Loaded*>(context); }

  voxsmith_platform platform() {
    const auto needs_no_upkeep = [](void*, size_t, size_t) { return true; };
    return {
        .context = this,
        .read_register = [](void* self,
                            uint32_t offset) { return of(self).device->read_register(offset); },
        .write_register = [](void* self, uint32_t offset,
                             uint32_t value) { of(self).device->write_register(offset, value); },
        .memory = device->memory().data(),
        .memory_address = device->memory_base(),
        .memory_bytes = device->memory().size(),
        .flush = needs_no_upkeep,
        .invalidate = needs_no_upkeep,
        .now_ns = [](void* self) { return of(self).now_ns; },
        .wait_ns =
            [](void* self, int64_t) {
              if (!of(self).device->wait_until_done(kMostCycles)) {
                of(self).now_ns += kPastAnyTimeoutNs;
              }
            }};
  }

  void check(voxsmith_status status) const {
    if (status != VOXSMITH_OK) {
      throw CheckFailure(engine.error);
    }
  }

  ~Loaded() {
    if (model != nullptr) {
      // A device that threw in mid-run is not asked to stop.
      model->submitted = 0;
    }
    voxsmith_unload(model);
  }
};

int64_t memory_needed(const Program& program) {
  int64_t total = 0;
  for (const int64_t bytes : program.region_bytes) {
    total += voxsmith_region_room(bytes);
  }
  return total;
}

int64_t second_sample_memory(const Program& program) {
  return voxsmith_region_room(program.region_bytes[isa::kInputRegion]) +
         voxsmith_region_room(program.region_bytes[isa::kOutputRegion]);
}

int64_t memory_with_state(const Program& program, size_t states) {
  const int64_t chain = program.inputs[program.inputs.size() - states].offset +
                        program.region_bytes[isa::kOutputRegion];
  return memory_needed(program) - second_sample_memory(program) + 2 * voxsmith_region_room(chain);
}

Runner::Runner(Device& device, const Program& program, const QuantizedGraph& graph,
               const EngineConfig& engine)
    : loaded_(std::make_unique<Loaded>()) {
  loaded_->device = &device;
  const voxsmith_platform platform = loaded_->platform();
  loaded_->check(voxsmith_attach(&loaded_->engine, &platform));
  loaded_->engine.clock_mhz = kAnyClockMhz;
  loaded_->engine.reads_all_counters = true;
  const std::string words = encode_program(program, graph, engine, kAnyClockMhz, 0);
  const voxsmith_file constants{reinterpret_cast<const char*>(program.constants.data()),
                                program.constants.size()};
  loaded_->check(voxsmith_load_program(&loaded_->engine, "simulation", {words.data(), words.size()},
                                       constants, /*state_count=*/0, &loaded_->model));
}

Runner::~Runner() = default;

RunResult Runner::run(const std::vector<Int8Map>& inputs) {
  voxsmith_model& model = *loaded_->model;
  const voxsmith_program& program = model.program;
  ensure(std::ranges::equal(inputs, std::span(program.inputs, program.input_count), {},
                            &Int8Map::shape, shape_of),
         "there is a map of the model's shape for each input");
  int8_t* steps = model.input_steps;
  for (const Int8Map& input : inputs) {
    steps = std::ranges::copy(input.values, steps).out;
  }
  loaded_->check(voxsmith_run_steps(&model));
  RunResult result{.counters = std::to_array(model.counters)};
  steps = model.output_steps;
  for (const voxsmith_placed_port& port : std::span(program.outputs, program.output_count)) {
    result.outputs.push_back({shape_of(port), {steps, steps + port.visible.elements}});
    steps += port.visible.elements;
  }
  return result;
}

void Runner::warm_up() {
  voxsmith_model* model = loaded_->model;
  if (model->program.weights_stay &&
      loaded_->device->read_register(REG_OWNER) != model->inferences[0].owner) {
    loaded_->check(voxsmith_run_steps(model));
  }
}

}  // namespace voxsmith
