#pragma once

#include <array>
#include <bit>

#include "base/fixed_queue.hpp"
#include "sim/timing/request_model.hpp"

/// The engine's side of its AXI ports.
namespace voxsmith::timing {

/// What the memory does in one cycle, with a bit for each port.
struct BusCycle {
  unsigned takes_read = 0;
  unsigned gives_beat = 0;
  unsigned ends_read = 0;
  unsigned takes_write = 0;
  unsigned takes_beat = 0;
  unsigned responds = 0;
};

using RequestQueue = FixedQueue<Request, kMostPorts * kMostOutstanding>;

/// A transaction that an address channel has put on the bus.
struct Issue {
  const Request* request = nullptr;  ///< Null if there was none.
  int64_t beats = 0;
};

/// voxsmith_address_channel.
class AddressChannel {
 public:
  AddressChannel(const Sizes& sizes, bool single_beat) : sizes_(sizes), single_beat_(single_beat) {}

  bool quiet() const { return in_flight_ == 0; }
  int port() const { return port_; }
  bool ends_burst() const { return ends_burst_; }
  const Burst* offer(int port) const { return has_bit(valid_, port) ? &offers_[port] : nullptr; }

  /// If the transaction is the request's last, ends_burst() is then true.
  Issue step(const Request* request, bool permit, unsigned ready, unsigned finished) {
    const bool issues = request != nullptr && !has_bit(valid_, port_) && (permit || !single_beat_);
    valid_ &= ~ready;
    in_flight_ += (issues ? 1 : 0) - finishing_;
    finishing_ = finished == 0 ? 0 : std::popcount(finished);
    if (!issues) {
      return {};
    }
    Burst burst = request->burst(sizes_);
    ends_burst_ = !single_beat_ || beat_ + 1 == burst.beats;
    if (single_beat_) {
      burst = {burst.address + beat_ * sizes_.beat_words * isa::kWordBytes, 1};
    }
    offers_[port_] = burst;
    valid_ |= 1U << port_;
    beat_ = ends_burst_ ? 0 : beat_ + 1;
    port_ = ends_burst_ ? sizes_.next_port(port_) : port_;
    return {request, burst.beats};
  }

 private:
  Sizes sizes_;
  bool single_beat_;
  std::array<Burst, kMostPorts> offers_{};
  unsigned valid_ = 0;
  int port_ = 0;
  int beat_ = 0;
  int in_flight_ = 0;
  int finishing_ = 0;
  bool ends_burst_ = true;
};

/// A line of weights or of an instruction, as it leaves the reader.
struct Line {
  bool valid = false;
  bool is_fetch = false;
  bool last = false;
  isa::Queue queue = isa::kWeightsQueue;
};

/// voxsmith_reader and its voxsmith_read_ports.
class Reader {
 public:
  Reader(const Sizes& sizes, bool single_beat) : sizes_(sizes), channel_(sizes, single_beat) {}

  const AddressChannel& channel() const { return channel_; }
  const Line& line() const { return line_; }
  bool wants_buffer() const { return load_valid_; }
  bool completes_load() const { return load_complete_; }
  bool idle() const {
    return !has_chosen_ && !has_checked_ && tags_.empty() && channel_.quiet() && !load_valid_ &&
           !load_complete_ && lines_left_ == 0 && !line_.valid;
  }

  /// Which of the offers it takes in this cycle, if any.
  const Request* choose(const Request* fetch, const Request* weights, const Request* load) const {
    if (has_chosen_ || fetch != nullptr) {
      return has_chosen_ ? nullptr : fetch;
    }
    return weights == nullptr || (load != nullptr && load_first_) ? load : weights;
  }

  Issue step(const Request* taken, bool permit, const BusCycle& bus, bool granted) {
    const bool has_room = tags_.size() < sizes_.ports * sizes_.outstanding;
    deliver(granted);
    gather(bus);
    const Issue issue = channel_.step(has_checked_ && has_room ? &checked_ : nullptr, permit,
                                      bus.takes_read, bus.ends_read);
    if (issue.request != nullptr && channel_.ends_burst()) {
      tags_.push(checked_);
      has_checked_ = false;
    } else if (has_chosen_ && !has_checked_) {
      checked_ = chosen_;
      has_checked_ = true;
      has_chosen_ = false;
    }
    if (taken != nullptr) {
      chosen_ = *taken;
      has_chosen_ = true;
      load_first_ = taken->is_fetch ? load_first_ : taken->queue == isa::kWeightsQueue;
    }
    return issue;
  }

 private:
  void gather(const BusCycle& bus) {
    for (int port = 0; bus.gives_beat >> port != 0; ++port) {
      const bool is_last = has_bit(bus.ends_read, port) && channel_.ends_burst();
      if (has_bit(bus.gives_beat, port) && (++columns_[port] == sizes_.segment_beats || is_last)) {
        columns_[port] = 0;
        ++segments_[port];
      }
    }
  }

  void deliver(bool granted) {
    const bool picks_up =
        segments_[turn_] > 0 && !tags_.empty() && !load_valid_ && lines_left_ <= 1;
    load_complete_ = granted && held_.last;
    load_valid_ = load_valid_ && !granted;
    line_ = {lines_left_ > 0, held_.is_fetch, held_.last && lines_left_ == 1, held_.queue};
    lines_left_ = std::max(lines_left_ - 1, 0);
    if (!picks_up) {
      return;
    }
    held_ = tags_.front();
    const int64_t span = held_.span(sizes_);
    const bool last_segment = second_segment_ || span <= sizes_.segment_words;
    held_.last = held_.last && last_segment;
    load_valid_ = held_.is_for(isa::kLoadQueue);
    lines_left_ = load_valid_ ? 0 : std::min(span, sizes_.segment_words) / isa::kLineWords;
    --segments_[turn_];
    second_segment_ = !last_segment;
    if (last_segment) {
      tags_.pop();
      turn_ = sizes_.next_port(turn_);
    }
  }

  Sizes sizes_;
  AddressChannel channel_;
  Request chosen_;
  Request checked_;
  Request held_;  ///< The request whose segment is being delivered.
  bool has_chosen_ = false;
  bool has_checked_ = false;
  bool load_first_ = false;
  std::array<int, kMostPorts> columns_{};
  std::array<int, kMostPorts> segments_{};
  int turn_ = 0;
  int lines_left_ = 0;
  bool second_segment_ = false;
  bool load_valid_ = false;
  bool load_complete_ = false;
  Line line_;
  RequestQueue tags_;
};

/// voxsmith_writer and its voxsmith_write_ports.
class Writer {
 public:
  Writer(const Sizes& sizes, bool single_beat) : sizes_(sizes), channel_(sizes, single_beat) {}

  const AddressChannel& channel() const { return channel_; }
  bool ready() const { return !has_checked_; }
  bool wants_buffer() const { return segments_left_ > 0; }
  bool offers_beat(int port) const { return ports_[port].offers_beat; }
  bool completes() const {
    return closing_ && std::ranges::all_of(ports_, [](const Port& port) { return port.held == 0; });
  }

  Issue step(const Request* offer, bool permit, const BusCycle& bus, bool granted) {
    const bool accepts =
        has_checked_ && ports_[turn_].held < sizes_.outstanding && segments_left_ == 0;
    closing_ = closing_ && !completes();
    step_ports(bus);
    const Issue issue = issue_address(permit, bus);
    landed_ += reads_.ago(sizes_.shared_read_latency) ? 1 : 0;
    reads_.step(granted && segments_left_ == 1);
    segments_left_ -= granted ? 1 : 0;
    if (accepts) {
      segments_left_ = checked_.span(sizes_) > sizes_.segment_words ? 2 : 1;
      closing_ = checked_.last;
      ++ports_[turn_].held;
      turn_ = sizes_.next_port(turn_);
      bursts_.push(checked_);
      has_checked_ = false;
    } else if (!has_checked_ && offer != nullptr) {
      checked_ = *offer;
      has_checked_ = true;
    }
    return issue;
  }

 private:
  struct Port {
    int held = 0;
    int64_t released_beats = 0;
    bool offers_beat = false;
  };

  void step_ports(const BusCycle& bus) {
    for (int index = 0; index < sizes_.ports; ++index) {
      Port& port = ports_[index];
      if (!port.offers_beat || has_bit(bus.takes_beat, index)) {
        port.offers_beat = port.released_beats > 0;
        port.released_beats -= port.offers_beat ? 1 : 0;
      }
      port.held -= has_bit(acknowledged_, index) ? 1 : 0;
    }
    acknowledged_ = channel_.ends_burst() ? bus.responds : 0;
  }

  Issue issue_address(bool permit, const BusCycle& bus) {
    const int port = channel_.port();
    Issue issue = channel_.step(landed_ > 0 ? &bursts_.front() : nullptr, permit, bus.takes_write,
                                bus.responds);
    ports_[port].released_beats += issue.beats;
    if (issue.request != nullptr && channel_.ends_burst()) {
      issued_ = bursts_.front();
      issue.request = &issued_;
      bursts_.pop();
      --landed_;
    }
    return issue;
  }

  Sizes sizes_;
  AddressChannel channel_;
  Request checked_;
  Request issued_;
  bool has_checked_ = false;
  bool closing_ = false;
  int segments_left_ = 0;
  int turn_ = 0;
  int landed_ = 0;
  unsigned acknowledged_ = 0;
  History reads_;  ///< Of each burst's last segment.
  std::array<Port, kMostPorts> ports_{};
  RequestQueue bursts_;
};

}  // namespace voxsmith::timing
