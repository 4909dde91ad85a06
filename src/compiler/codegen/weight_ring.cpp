#include "compiler/codegen/weight_ring.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "engine/isa/encoding.hpp"

namespace voxsmith::compiler {
namespace {

std::vector<isa::Block> blocks_in_slice(const std::vector<isa::Block>& blocks,
                                        const WeightSlice& slice) {
  std::vector<isa::Block> kept;
  for (isa::Block block : blocks) {
    const bool in_chunk =
        block.plane >= slice.first_plane && block.plane < slice.first_plane + slice.planes &&
        block.tap[0] >= slice.first_tap && block.tap[0] < slice.first_tap + slice.taps;
    if (slice.height_outer) {
      std::swap(block.tap[0], block.tap[1]);
    }
    if (slice.planes == 0 || in_chunk) {
      kept.push_back(block);
    }
  }
  return kept;
}

std::vector<isa::Entry> serial_entries_of(const ArrayStep& step, isa::ConvKind kind) {
  std::vector<isa::Entry> entries;
  if (kind == isa::kFillTable) {
    entries = isa::encode_table(step.table.value());
  } else {
    std::ranges::transform(step.norm, std::back_inserter(entries), isa::encode_norm);
  }
  entries.insert(entries.begin(), isa::encode_parameters({.entries = std::ssize(entries)}));
  return entries;
}

std::vector<isa::Entry> entries_of(const WeightSlice& slice) {
  if (slice.kind != isa::kConvolve) {
    return serial_entries_of(*slice.step, slice.kind);
  }
  std::vector<isa::Entry> entries;
  for (int64_t group = slice.first_group; group < slice.first_group + slice.groups; ++group) {
    const BlockList& whole = slice.step->lists[group];
    BlockList list{
        .slots = {blocks_in_slice(whole.slots[0], slice), blocks_in_slice(whole.slots[1], slice)}};
    const int64_t length = list.entries();
    entries.push_back(isa::encode_parameters({whole.scales, length, whole.channel_plane}));
    // Blocks of zeros fill the shorter slot.
    list.slots[0].resize(length);
    list.slots[1].resize(length);
    for (int64_t index = 0; index < length; ++index) {
      entries.push_back(isa::encode_blocks({list.slots[0][index], list.slots[1][index]}));
    }
  }
  return entries;
}

/// One Conv, and what the plan says of its weights.
struct Use {
  size_t instruction = 0;
  const WeightSlice* slice = nullptr;
  int64_t entries = 0;
  bool loads = false;
  bool frees = false;
  int64_t ring_offset = 0;
};

/// Loads each slice for its first use and keeps it until its last, or for good. Fails if the ring
/// is too small for that, or if slices would have to leave it out of order.
bool hold_slices(std::span<Use> uses, int64_t capacity, bool for_good) {
  std::map<WeightSlice, const Use*> last_use;
  for (const Use& use : uses) {
    last_use[*use.slice] = &use;
  }
  std::map<WeightSlice, int64_t> position;
  int64_t head = 0;
  int64_t tail = 0;
  for (Use& use : uses) {
    const auto [entry, is_new] = position.try_emplace(*use.slice, tail);
    tail += is_new ? use.entries : 0;
    use.loads = is_new;
    use.frees = !for_good && last_use[*use.slice] == &use;
    use.ring_offset = entry->second - head;
    // A slice that is used once may be larger than the ring, since it streams through.
    const bool streams = use.loads && use.frees;
    if ((tail - head > capacity && !streams) || (use.frees && use.ring_offset != 0)) {
      return false;
    }
    head += use.frees ? use.entries : 0;
  }
  return true;
}

void stream_slices(std::span<Use> uses) {
  for (Use& use : uses) {
    use.loads = true;
    use.frees = true;
    use.ring_offset = 0;
  }
}

}  // namespace

WeightImage::WeightImage(const Listing& listing, std::vector<uint8_t>& constants) {
  for (const ListedInstruction& listed : listing.instructions) {
    if (listed.weights.step != nullptr && !packed_.contains(listed.weights)) {
      const std::vector<isa::Entry> entries = entries_of(listed.weights);
      packed_[listed.weights] = {append_constants(constants, isa::pack_entries(entries)),
                                 std::ssize(entries)};
    }
  }
}

int64_t WeightImage::total_entries() const {
  return std::accumulate(packed_.begin(), packed_.end(), int64_t{0},
                         [](int64_t sum, const auto& entry) { return sum + entry.second.entries; });
}

void WeightImage::locate_parameters(Listing::HostStep& host_step) const {
  NormalizeStep& step = host_step.step;
  for (auto found = packed_.lower_bound({.step = host_step.fills, .groups = 1});
       found != packed_.end() && found->first.step == host_step.fills; ++found) {
    const auto& [slice, packed] = *found;
    ensure(slice.first_group == std::ssize(step.line_offsets), "host parameters are packed once");
    int64_t entry = 0;
    for (int64_t group = slice.first_group; group < slice.first_group + slice.groups; ++group) {
      step.line_offsets.push_back(packed.offset + isa::line_offset(entry));
      step.header_offsets.push_back(packed.offset + isa::header_offset(entry));
      entry += 1 + slice.step->lists[group].entries();
    }
  }
}

std::vector<bool> plan_ring(Listing& listing, const WeightImage& image, const Machine& machine) {
  std::vector<Use> uses;
  for (size_t index = 0; index < listing.instructions.size(); ++index) {
    if (const WeightSlice& slice = listing.instructions[index].weights; slice.step != nullptr) {
      uses.push_back({index, &slice, image[slice].entries});
    }
  }
  if (machine.weights_stay) {
    ensure(hold_slices(uses, machine.ring_capacity(), true), "weights that stay fit the ring");
  }
  for (auto first = uses.begin(); first != uses.end() && !machine.weights_stay;) {
    const auto end = std::find_if(first, uses.end(), [&](const Use& use) {
      return listing.instructions[use.instruction].stage !=
             listing.instructions[first->instruction].stage;
    });
    if (!hold_slices({first, end}, machine.ring_capacity(), false)) {
      stream_slices({first, end});
    }
    first = end;
  }

  std::vector<bool> loads(listing.instructions.size());
  for (const Use& use : uses) {
    auto& conv = std::get<isa::Conv>(listing.instructions[use.instruction].instruction.operation);
    conv.ring_offset = use.ring_offset;
    conv.free_weights = static_cast<int>(use.frees);
    loads[use.instruction] = use.loads;
  }
  return loads;
}

}  // namespace voxsmith::compiler
