#include "sim/timing/engine_model.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/overloaded.hpp"
#include "sim/timing/compute_model.hpp"
#include "sim/timing/dispatch_model.hpp"

namespace voxsmith::timing {
namespace {

using isa::kConvQueue;
using isa::kLoadQueue;
using isa::kStoreQueue;
using isa::kVectorQueue;
using isa::kWeightsQueue;

/// What it means to wait for each queue.
constexpr std::array kStalls{isa::kStallWeights, isa::kStallLoad, isa::kStallSetup,
                             isa::kStallVector, isa::kStallStore};
constexpr std::array kRoofs{Roof::kWeights, Roof::kActivations, Roof::kOverhead, Roof::kVector,
                            Roof::kActivations};

/// Where a cycle is booked.
struct Charge {
  int32_t layer = 0;
  isa::Counter counter = isa::kStallFetch;
  Roof roof = Roof::kOverhead;
};

Roof roof_of(isa::Counter activity) {
  switch (activity) {
    case isa::kIssueCycles:
      return Roof::kCompute;
    case isa::kStallDrain:
      return Roof::kDrain;
    case isa::kStallWeights:
      return Roof::kWeights;
    case isa::kStallSerial:
      return Roof::kCoefficients;
    default:
      return Roof::kOverhead;
  }
}

/// voxsmith_engine, with its run control, its counters and the buffer's arbiter.
class EngineModel {
 public:
  EngineModel(const DecodedSegment& segment, const Board& board, Prediction& prediction)
      : sizes_(board.engine),
        prediction_(prediction),
        first_cycle_(prediction.cycles),
        ddr_(board),
        dispatch_(sizes_, segment),
        reader_(sizes_, segment.single_beat),
        writer_(sizes_, segment.single_beat),
        ring_level_(segment.entries_at_start) {}

  void run() {
    // One cycle to stop running, and one to see that the bus is quiet.
    constexpr int64_t kEndingCycles = 2;
    // The queues never finish while settled, and that is the cheaper test.
    while (dispatch_.settled() || !dispatch_.finished()) {
      if (only_the_array_moves()) {
        run_array_alone();
      }
      step();
    }
    book(charge(), kEndingCycles);
    prediction_.cycles += cycle_ + kEndingCycles;
  }

 private:
  bool busy(int queue) const { return dispatch_.queue(queue).busy; }

  bool only_the_array_moves() const {
    return dispatch_.settled() && !busy(kLoadQueue) && !busy(kStoreQueue) && !busy(kVectorQueue) &&
           reader_.idle() && dispatch_.offer() == nullptr &&
           (!busy(kWeightsQueue) || loader_.waits_for_room(ring_level_));
  }

  /// Until the Conv is about to complete or to wake the loader.
  void run_array_alone() {
    const bool may_free = !busy(kWeightsQueue);
    ensure(busy(kConvQueue), "some queue can move");
    while (!conv_.completes() && (may_free || !conv_.frees())) {
      const Charge now = charge();
      ensure(now.counter != isa::kStallWeights, "the weights that a Conv waits for can arrive");
      int64_t cycles = conv_.skip(may_free, ring_level_);
      if (cycles == 0) {
        ring_level_ -= conv_.frees() ? 1 : 0;
        conv_.step(false);
        cycles = 1;
      }
      book(now, cycles);
      cycle_ += cycles;
    }
  }

  /// All outputs are read before any unit steps. A unit with nothing to do is left alone.
  void step() {
    book(charge(), 1);
    const bool quiet = reader_.channel().quiet() && writer_.channel().quiet();
    const bool write_turn = cycle_ % 2 == 1;
    const BusCycle bus = quiet ? BusCycle{} : exchange_with_memory();
    const int granted = grant_buffer();
    const Line line = reader_.line();
    const bool weights_arrive = line.valid && !line.is_fetch;
    const bool appends = weights_arrive && loader_.expects_entry();
    const bool frees = conv_.frees();
    const QueueMask completes =
        mask_of(kWeightsQueue, weights_arrive && line.last) |
        mask_of(kLoadQueue, reader_.completes_load()) | mask_of(kConvQueue, conv_.completes()) |
        mask_of(kVectorQueue, vector_.completes()) | mask_of(kStoreQueue, writer_.completes());
    const Request* taken = reader_.choose(dispatch_.offer(), loader_.offer(), load_.offer());
    const bool takes_fetch = taken != nullptr && taken->is_fetch;
    const bool takes_weights = taken != nullptr && taken->is_for(kWeightsQueue);
    const bool takes_load = taken != nullptr && taken->is_for(kLoadQueue);

    if (taken != nullptr || !reader_.idle()) {
      book(reader_.step(taken, quiet && !write_turn, bus, granted == kLoadQueue), false);
    }
    if (busy(kStoreQueue)) {
      const bool takes_store = writer_.ready();
      book(writer_.step(store_.offer(), quiet && write_turn, bus, granted == kStoreQueue), true);
      store_.step(takes_store);
    }
    if (busy(kLoadQueue)) {
      load_.step(takes_load);
    }
    if (busy(kWeightsQueue)) {
      loader_.step(takes_weights, weights_arrive, ring_level_);
    }
    if (busy(kVectorQueue)) {
      vector_.step(granted == kVectorQueue);
    }
    conv_.step(appends);
    ring_level_ += (appends ? 1 : 0) - (frees ? 1 : 0);
    if (completes != 0 || !dispatch_.settled()) {
      start_and_complete(completes);
    }
    dispatch_.step(takes_fetch, line, completes);
    if (!dispatch_.settled()) {
      waiting_charge_ = explain_wait();
    }
    ++cycle_;
  }

  /// In the order that AxiMemory uses, since that decides which burst reaches the DRAM first.
  BusCycle exchange_with_memory() {
    BusCycle bus;
    for (int port = 0; port < sizes_.ports; ++port) {
      const unsigned own = 1U << port;
      const Burst* read = ddr_.accepts_read(port) ? reader_.channel().offer(port) : nullptr;
      const Burst* write = ddr_.accepts_write(port) ? writer_.channel().offer(port) : nullptr;
      if (ddr_.has_read_beat(port, cycle_)) {
        bus.gives_beat |= own;
        bus.ends_read |= ddr_.rest_of_read(port).beats == 1 ? own : 0;
        ddr_.take_read_beat(port);
      }
      if (ddr_.has_response(port, cycle_)) {
        bus.responds |= own;
        ddr_.take_response(port);
      }
      if (writer_.offers_beat(port) && ddr_.accepts_write_beat(port)) {
        bus.takes_beat |= own;
        ddr_.give_write_beat(port, cycle_);
      }
      if (read != nullptr) {
        bus.takes_read |= own;
        ddr_.start_read(port, *read, cycle_);
      }
      if (write != nullptr) {
        bus.takes_write |= own;
        ddr_.start_write(port, *write);
      }
    }
    return bus;
  }

  /// The queue that gets the buffer's shared port: the array, or else the others in turn.
  int grant_buffer() {
    const QueueMask asking = mask_of(kLoadQueue, reader_.wants_buffer()) |
                             mask_of(kVectorQueue, vector_.wants_buffer()) |
                             mask_of(kStoreQueue, writer_.wants_buffer());
    if (asking == 0 || conv_.uses_buffer()) {
      return kConvQueue;
    }
    const QueueMask later = asking & ~(2 * mask_of(last_granted_) - 1);
    last_granted_ = std::countr_zero(later != 0 ? later : asking);
    return last_granted_;
  }

  void start_and_complete(QueueMask completes) {
    for (int queue = 0; queue < isa::kQueues; ++queue) {
      if (dispatch_.queue(queue).starts) {
        started_[queue] = cycle_;
        start(*dispatch_.head(queue));
      } else if (has_bit(completes, queue)) {
        prediction_.timeline.push_back({static_cast<isa::Queue>(queue),
                                        dispatch_.head(queue)->layer,
                                        first_cycle_ + started_[queue], first_cycle_ + cycle_ + 1});
      }
    }
  }

  void start(const Step& step) {
    std::visit(
        Overloaded{[&](const isa::LoadWeights& load) { loader_.start(load, step.layer); },
                   [&](const isa::Load& load) { load_.start(load, step.layer); },
                   [&](const isa::Conv& conv) { conv_.start(conv, step.lists, ring_level_); },
                   [&](const isa::Vector& vector) { vector_.start(vector); },
                   [&](const isa::Store& store) { store_.start(store, step.layer); }},
        step.instruction.operation);
  }

  Charge charge() const {
    if (!busy(kConvQueue)) {
      return waiting_charge_;
    }
    const isa::Counter activity = conv_.activity();
    return {waiting_charge_.layer, activity, roof_of(activity)};
  }

  /// The queue that `queue` waits for directly. It is `queue` itself if that runs or is fetching.
  int awaited_by(int queue) const {
    const QueueState& state = dispatch_.queue(queue);
    const QueueMask others = state.awaited & ~mask_of(queue);
    return state.fetched && !state.busy && others != 0 ? std::countr_zero(others) : queue;
  }

  /// The counter is the RTL's. The layer and the roof are those at the end of the chain of waits.
  Charge explain_wait() const {
    const QueueState& conv = dispatch_.queue(kConvQueue);
    Charge charge{waiting_charge_.layer, kStalls[awaited_by(kConvQueue)]};
    if (!conv.fetched) {
      charge.counter = conv.finished ? isa::kStallFinished : isa::kStallFetch;
    }
    int queue = kConvQueue;
    for (const int other : {kVectorQueue, kStoreQueue, kLoadQueue}) {
      queue = dispatch_.head(queue) == nullptr ? other : queue;
    }
    for (int link = 0; link < isa::kQueues; ++link) {
      queue = awaited_by(queue);
    }
    if (const Step* step = dispatch_.head(queue)) {
      charge.layer = step->layer;
      charge.roof = busy(queue) ? kRoofs[queue] : Roof::kOverhead;
    }
    return charge;
  }

  void book(const Charge& charge, int64_t cycles) {
    LayerPrediction& layer = prediction_.layers[charge.layer];
    layer.counters[isa::kCycles] += cycles;
    layer.counters[charge.counter] += cycles;
    layer.cycles_by_roof[static_cast<size_t>(charge.roof)] += cycles;
  }

  void book(const Issue& issue, bool is_write) {
    if (issue.request == nullptr) {
      return;
    }
    const int64_t bytes = issue.beats * sizes_.beat_words * isa::kWordBytes;
    isa::Counters& counters = prediction_.layers[issue.request->layer].counters;
    counters[is_write ? isa::kWriteBytes : isa::kReadBytes] += bytes;
    counters[is_write ? isa::kWriteBursts : isa::kReadBursts] += 1;
    counters[isa::kWeightBytes] += issue.request->is_for(kWeightsQueue) ? bytes : 0;
  }

  Sizes sizes_;
  Prediction& prediction_;
  int64_t first_cycle_;
  DdrModel ddr_;
  Dispatch dispatch_;
  Reader reader_;
  Writer writer_;
  WeightLoader loader_{sizes_};
  TransferUnit load_{sizes_, kLoadQueue};
  TransferUnit store_{sizes_, kStoreQueue};
  ConvUnit conv_{sizes_};
  VectorUnit vector_{sizes_};
  int64_t ring_level_;
  int last_granted_ = kStoreQueue;
  int64_t cycle_ = 0;
  std::array<int64_t, isa::kQueues> started_{};
  Charge waiting_charge_;  ///< For cycles in which no Conv runs.
};

}  // namespace

void run_segment(const DecodedSegment& segment, const Board& board, Prediction& prediction) {
  EngineModel(segment, board, prediction).run();
}

}  // namespace voxsmith::timing
