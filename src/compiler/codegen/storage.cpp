#include "compiler/codegen/storage.hpp"

#include <algorithm>
#include <limits>
#include <span>

namespace voxsmith::compiler {
namespace {

/// The entries of `per_index`, which covers `whole`, from the first to the last index of `part`.
std::span<int64_t> entries_for(std::vector<int64_t>& per_index, const Range& whole,
                               const Range& part) {
  if (part.count == 0) {
    return {};
  }
  return std::span(per_index).subspan((part.start - whole.start) / whole.step,
                                      (part.last() - part.start) / whole.step + 1);
}

}  // namespace

void include(Progress& progress, const Progress& other) {
  for (int queue = 0; queue < isa::kQueues; ++queue) {
    progress[queue] = std::max(progress[queue], other[queue]);
  }
}

Storage::Storage(const View& view, const Progress& free_after)
    : view_(view), free_after_(free_after), last_use_(free_after) {}

Progress Storage::read(const Box& box, isa::Queue queue, int64_t ordinal) {
  last_use_[queue] = ordinal;
  Progress wait{};
  for (auto& [writer, last_write] : last_writes_) {
    wait[writer] = std::numeric_limits<int64_t>::max();
    for (int axis = 0; axis < kAxes; ++axis) {
      const std::span<int64_t> writes = entries_for(last_write[axis], view_.box[axis], box[axis]);
      wait[writer] = std::min(wait[writer], writes.empty() ? 0 : std::ranges::max(writes));
    }
  }
  return wait;
}

Progress Storage::write(const Box& box, isa::Queue queue, int64_t ordinal) {
  last_use_[queue] = ordinal;
  for (int axis = 0; axis < kAxes; ++axis) {
    std::vector<int64_t>& last_write = last_writes_[queue][axis];
    last_write.resize(view_.box[axis].count);
    std::ranges::fill(entries_for(last_write, view_.box[axis], box[axis]), ordinal);
  }
  return free_after_;
}

std::shared_ptr<Storage> AddressSpace::claim(const View& view, const Span& span) {
  const auto split_at = [&](int64_t address) {
    return claims_.try_emplace(address, std::prev(claims_.upper_bound(address))->second).first;
  };
  const auto first = split_at(span.begin);
  const auto end = split_at(span.end);
  Progress free_after{};
  for (auto earlier = first; earlier != end; ++earlier) {
    if (earlier->second != nullptr) {
      include(free_after, earlier->second->last_use());
    }
  }
  auto storage = std::make_shared<Storage>(view, free_after);
  if (first != end) {
    claims_.erase(std::next(first), end);
    first->second = storage;
  }
  return storage;
}

}  // namespace voxsmith::compiler
