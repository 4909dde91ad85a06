#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compiler/codegen/view.hpp"
#include "compiler/schedule/allocation.hpp"

namespace voxsmith::compiler {

/// For each queue, a number of completed instructions.
using Progress = isa::Values<isa::kQueues>;

/// Raises each count of `progress` to at least that of `other`.
void include(Progress& progress, const Progress& other);

/// Memory that holds one tensor or one tile: it is written, then read, and then given up. It knows
/// which instructions touched it, and so what the next one must wait for.
class Storage {
 public:
  Storage(const View& view, const Progress& free_after);

  const View& view() const { return view_; }
  const Progress& last_use() const { return last_use_; }

  /// Each records that the `ordinal`-th instruction of `queue`, counted from 1, touches the box,
  /// and returns what it must wait for.
  Progress read(const Box& box, isa::Queue queue, int64_t ordinal);
  Progress write(const Box& box, isa::Queue queue, int64_t ordinal);

 private:
  View view_;
  Progress free_after_;
  Progress last_use_;
  /// For each queue that has written, and each index of each axis, the last write that covered it.
  /// A write that overlaps a box covers an index of it on every axis, so the least of the four
  /// maxima bounds them all.
  std::map<isa::Queue, std::array<std::vector<int64_t>, kAxes>> last_writes_;
};

/// The buffer or a DDR region, which is used over and over.
class AddressSpace {
 public:
  /// Takes over `span` from whatever lay there, which must not be touched again.
  std::shared_ptr<Storage> claim(const View& view, const Span& span);

 private:
  /// What lay last at the addresses from each key up to the next. Null if nothing has.
  std::map<int64_t, std::shared_ptr<Storage>> claims_{{0, nullptr}};
};

}  // namespace voxsmith::compiler
