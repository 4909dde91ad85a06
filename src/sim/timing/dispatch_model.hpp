#pragma once

#include <array>
#include <optional>

#include "sim/timing/bus_model.hpp"
#include "sim/timing/decoded_segment.hpp"

namespace voxsmith::timing {

/// A bit for each queue.
using QueueMask = unsigned;

constexpr QueueMask mask_of(int queue, bool set = true) {
  return set ? 1U << queue : 0;
}

/// voxsmith_queue.
struct QueueState {
  int64_t requested = 0;
  int64_t done = 0;
  QueueMask awaited = 0;  ///< By the instruction that has been fetched.
  bool more = false;
  bool taken = false;
  bool arrived = false;
  bool fetched = false;
  bool starts = false;
  bool busy = false;
  bool finished = false;
};

/// voxsmith_dispatch and voxsmith_fetch.
class Dispatch {
 public:
  Dispatch(const Sizes& sizes, const DecodedSegment& segment)
      : segment_(segment), splitter_(sizes) {}

  const QueueState& queue(int index) const { return queues_[index]; }
  /// The instruction that the queue runs, or will run next. Null once none is left.
  const Step* head(int index) const {
    const std::vector<Step>& stream = segment_.streams[index];
    return queues_[index].done < std::ssize(stream) ? &stream[queues_[index].done] : nullptr;
  }
  const Request* offer() const { return splitter_.offer(); }
  bool finished() const { return std::ranges::all_of(queues_, &QueueState::finished); }
  /// Nothing will change until an instruction completes or the reader acts.
  bool settled() const { return calm_cycles_ >= kSettlingCycles; }

  void step(bool taken, const Line& line, QueueMask completes) {
    const QueueMask arrives = mask_of(line.queue, line.valid && line.is_fetch && line.last);
    if (taken || arrives != 0 || completes != 0) {
      calm_cycles_ = 0;
    } else if (settled()) {
      return;
    }
    ++calm_cycles_;
    const QueueMask requested = step_fetch(taken);
    for (int index = 0; index < isa::kQueues; ++index) {
      step_queue(index, has_bit(requested, index), has_bit(arrives, index),
                 has_bit(completes, index));
    }
    for (int index = 0; index < isa::kQueues; ++index) {
      queues_[index].done += completes >> index & 1;
    }
  }

 private:
  static constexpr int kSettlingCycles = 5;

  QueueMask step_fetch(bool taken) {
    const bool was_ready = splitter_.ready();
    splitter_.step(chosen_ ? &*chosen_ : nullptr, taken);
    if (chosen_) {
      chosen_ = was_ready ? std::nullopt : chosen_;
      return 0;
    }
    for (int index = 0; index < isa::kQueues; ++index) {
      const QueueState& queue = queues_[index];
      if (queue.more && !queue.taken) {
        const int64_t offset = segment_.offsets[index] + queue.requested * isa::kInstructionBytes;
        chosen_ = {offset / isa::kWordBytes, isa::kInstructionBytes / isa::kWordBytes,
                   segment_.streams[index][queue.requested].layer, static_cast<isa::Queue>(index),
                   true};
        return mask_of(index);
      }
    }
    return 0;
  }

  void step_queue(int index, bool requested, bool arrives, bool completes) {
    const std::vector<Step>& stream = segment_.streams[index];
    QueueState& queue = queues_[index];
    const bool launches = queue.fetched && !queue.busy && queue.awaited == 0;
    if (queue.arrived) {
      const isa::Values<isa::kQueues>& wait = stream[queue.requested - 1].instruction.wait;
      queue.awaited = 0;
      for (int other = 0; other < isa::kQueues; ++other) {
        queue.awaited |= mask_of(other, queues_[other].done < wait[other]);
      }
    }
    queue.more = queue.requested != std::ssize(stream);
    queue.requested += requested ? 1 : 0;
    queue.taken = requested || (queue.taken && !launches);
    queue.fetched = queue.arrived && !launches;
    queue.arrived = arrives || queue.fetched;
    queue.starts = launches;
    queue.busy = launches || (queue.busy && !completes);
    queue.finished = queue.done == std::ssize(stream);
    calm_cycles_ = launches || requested ? 0 : calm_cycles_;
  }

  const DecodedSegment& segment_;
  std::array<QueueState, isa::kQueues> queues_{};
  BurstSplitter splitter_;
  std::optional<Request> chosen_;
  int calm_cycles_ = 0;
};

}  // namespace voxsmith::timing
