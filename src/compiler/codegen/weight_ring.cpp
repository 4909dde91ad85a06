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

isa::Conv& conv_of(ListedInstruction& listed) {
  return std::get<isa::Conv>(listed.instruction.operation);
}

/// Loads each slice for its first use and keeps it until its last, or for good. Fails if the ring
/// is too small for that, or if slices would have to leave it out of order.
bool hold_slices(std::span<ListedInstruction*> uses, const WeightImage& image, int64_t capacity,
                 bool for_good) {
  std::map<WeightSlice, const ListedInstruction*> last_use;
  for (const ListedInstruction* use : uses) {
    last_use[use->weights] = use;
  }
  std::map<WeightSlice, int64_t> position;
  int64_t head = 0;
  int64_t tail = 0;
  for (ListedInstruction* use : uses) {
    const int64_t entries = image[use->weights].entries;
    const auto [entry, is_new] = position.try_emplace(use->weights, tail);
    const bool frees = !for_good && last_use[use->weights] == use;
    tail += is_new ? entries : 0;
    use->loads_weights = is_new;
    conv_of(*use).free_weights = static_cast<int>(frees);
    conv_of(*use).ring_offset = entry->second - head;
    // A slice that is used once may be larger than the ring, since it streams through.
    const bool streams = is_new && frees;
    if ((tail - head > capacity && !streams) || (frees && entry->second != head)) {
      return false;
    }
    head += frees ? entries : 0;
  }
  return true;
}

void stream_slices(std::span<ListedInstruction*> uses) {
  for (ListedInstruction* use : uses) {
    use->loads_weights = true;
    conv_of(*use).free_weights = 1;
    conv_of(*use).ring_offset = 0;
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

void plan_ring(Listing& listing, const WeightImage& image, const Machine& machine) {
  std::vector<ListedInstruction*> uses;
  for (ListedInstruction& listed : listing.instructions) {
    if (listed.weights.step != nullptr) {
      uses.push_back(&listed);
    }
  }
  if (machine.weights_stay) {
    ensure(hold_slices(uses, image, machine.ring_capacity(), true),
           "weights that stay fit the ring");
    return;
  }
  for (auto first = uses.begin(); first != uses.end();) {
    const auto end = std::ranges::upper_bound(uses, (*first)->stage, {}, &ListedInstruction::stage);
    if (!hold_slices({first, end}, image, machine.ring_capacity(), false)) {
      stream_slices({first, end});
    }
    first = end;
  }
}

}  // namespace voxsmith::compiler
