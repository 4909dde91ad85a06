#include "sim/rtl/axi_memory.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/integers.hpp"

namespace voxsmith {
namespace {

constexpr int kAddressBytes = 5;
constexpr int kResponseBits = 2;
constexpr unsigned kSlaveError = 2;

Burst burst_of(const AxiAddress& request) {
  return {static_cast<int64_t>(request.address), request.length + 1};
}

}  // namespace

AxiMemory::AddressPins::AddressPins(const VerilatedEngine& engine, const std::string& channel)
    : valid(engine.pin(channel + "valid")),
      ready(engine.pin(channel + "ready")),
      address(engine.pin(channel + "addr")),
      length(engine.pin(channel + "len")),
      size(engine.pin(channel + "size")),
      type(engine.pin(channel + "burst")) {}

std::optional<AxiAddress> AxiMemory::AddressPins::offer(int port) const {
  if (!has_bit(valid.get(), port)) {
    return std::nullopt;
  }
  return AxiAddress{address.number(port, kAddressBytes), *length.field(port, 1), size.bits(port, 3),
                    type.bits(port, 2)};
}

AxiMemory::AxiMemory(const VerilatedEngine& engine, const Board& board, SimulatedMemory& memory,
                     double stall_probability, uint64_t seed)
    : board_(board),
      beat_bytes_(board.engine.port_bytes),
      memory_(memory),
      ddr_(board),
      random_(seed),
      stall_threshold_(static_cast<uint32_t>(std::ldexp(stall_probability, 32))),
      read_address_(engine, "m_axi_ar"),
      write_address_(engine, "m_axi_aw"),
      read_valid_(engine.pin("m_axi_rvalid")),
      read_ready_(engine.pin("m_axi_rready")),
      read_data_(engine.pin("m_axi_rdata")),
      read_last_(engine.pin("m_axi_rlast")),
      read_response_(engine.pin("m_axi_rresp")),
      write_valid_(engine.pin("m_axi_wvalid")),
      write_ready_(engine.pin("m_axi_wready")),
      write_data_(engine.pin("m_axi_wdata")),
      write_last_(engine.pin("m_axi_wlast")),
      write_strobes_(engine.pin("m_axi_wstrb")),
      response_valid_(engine.pin("m_axi_bvalid")),
      response_ready_(engine.pin("m_axi_bready")),
      write_response_(engine.pin("m_axi_bresp")),
      ports_(board.engine.ports) {
  ensure(stall_probability >= 0 && stall_probability < 1, "a stalling bus moves at times");
}

void AxiMemory::reset() {
  ddr_ = DdrModel(board_);
  ports_.assign(ports_.size(), {});
  in_flight_ = 0;
  offers_ = 0;
  settled_ = false;
}

void AxiMemory::drive(int64_t cycle) {
  if (settled_ && in_flight_ == 0) {
    return;
  }
  settled_ = in_flight_ == 0 && stall_threshold_ == 0;
  for (int index = 0; index < std::ssize(ports_); ++index) {
    Port& port = ports_[index];
    read_address_.ready.set_bit(index, ddr_.accepts_read(index) && !stalls());
    write_address_.ready.set_bit(index, ddr_.accepts_write(index) && !stalls());
    write_ready_.set_bit(index, ddr_.accepts_write_beat(index) && !stalls());

    port.offers_read_beat |= ddr_.has_read_beat(index, cycle) && !stalls();
    const bool read_fails = port.offers_read_beat && port.reads.front().fails;
    read_valid_.set_bit(index, port.offers_read_beat);
    read_last_.set_bit(index, port.offers_read_beat && ddr_.rest_of_read(index).beats == 1);
    read_response_.set_bits(index, kResponseBits, read_fails ? kSlaveError : 0);
    if (port.offers_read_beat) {
      const Transaction& read = port.reads.front();
      std::memcpy(read_data_.field(index, beat_bytes_), read.beats[read.beats_moved].data.data(),
                  beat_bytes_);
    }

    port.offers_response |= ddr_.has_response(index, cycle) && !stalls();
    const bool write_fails = port.offers_response && port.writes.front().fails;
    response_valid_.set_bit(index, port.offers_response);
    write_response_.set_bits(index, kResponseBits, write_fails ? kSlaveError : 0);
  }
}

void AxiMemory::sample(int64_t cycle) {
  const unsigned offers =
      read_address_.valid.get() | write_address_.valid.get() | write_valid_.get();
  const unsigned active = offers | offers_ | read_valid_.get() | response_valid_.get();
  offers_ = offers;
  for (int index = 0; active >> index != 0; ++index) {
    if (has_bit(active, index)) {
      sample_port(index, cycle);
    }
  }
}

void AxiMemory::sample_port(int index, int64_t cycle) {
  Port& port = ports_[index];
  if (port.offers_read_beat && has_bit(read_ready_.get(), index)) {
    port.offers_read_beat = false;
    ++port.reads.front().beats_moved;
    if (ddr_.rest_of_read(index).beats == 1) {
      port.reads.pop();
      --in_flight_;
    }
    ddr_.take_read_beat(index);
    last_transfer_ = cycle;
  }
  if (port.offers_response && has_bit(response_ready_.get(), index)) {
    land_write(index);
    last_transfer_ = cycle;
  }

  const std::optional<AxiWriteBeat> beat = offered_write_beat(index);
  const bool takes_beat = has_bit(write_ready_.get(), index);
  port.write_beat.observe(beat, takes_beat, "W", index);
  if (beat && takes_beat) {
    take_write_beat(index, *beat, cycle);
  }

  const std::optional<AxiAddress> read = read_address_.offer(index);
  const bool takes_read = has_bit(read_address_.ready.get(), index);
  port.read_address.observe(read, takes_read, "AR", index);
  if (read && takes_read) {
    start_read(index, *read, cycle);
  }

  const std::optional<AxiAddress> write = write_address_.offer(index);
  const bool takes_write = has_bit(write_address_.ready.get(), index);
  port.write_address.observe(write, takes_write, "AW", index);
  if (write && takes_write) {
    check_axi_address(*write, beat_bytes_, "AW", index);
    port.writes.push(open(*write, writes_until_error_));
    ddr_.start_write(index, burst_of(*write));
  }
}

std::optional<AxiWriteBeat> AxiMemory::offered_write_beat(int index) const {
  if (!has_bit(write_valid_.get(), index)) {
    return std::nullopt;
  }
  AxiWriteBeat beat;
  beat.strobes = write_strobes_.number(index, beat_bytes_ / 8);
  beat.last = has_bit(write_last_.get(), index);
  std::memcpy(beat.data.data(), write_data_.field(index, beat_bytes_), beat_bytes_);
  return beat;
}

AxiMemory::Transaction AxiMemory::open(const AxiAddress& request, int64_t& bursts_until_error) {
  ++in_flight_;
  return {.target = memory_.at(request.address, (request.length + 1) * beat_bytes_),
          .fails = bursts_until_error-- == 0};
}

void AxiMemory::start_read(int index, const AxiAddress& request, int64_t cycle) {
  check_axi_address(request, beat_bytes_, "AR", index);
  Transaction read = open(request, reads_until_error_);
  for (unsigned beat = 0; beat <= request.length; ++beat) {
    std::memcpy(read.beats[beat].data.data(), &read.target[beat * beat_bytes_], beat_bytes_);
    if (read.fails) {
      fill_with_junk(read.beats[beat].data, random_());
    }
  }
  ports_[index].reads.push(read);
  ddr_.start_read(index, burst_of(request), cycle);
}

void AxiMemory::take_write_beat(int index, const AxiWriteBeat& beat, int64_t cycle) {
  if (beat.last != (ddr_.rest_of_write(index).beats == 1)) {
    break_axi_rule("W", index, "WLAST must mark the burst's last beat, and no other");
  }
  Port& port = ports_[index];
  Transaction& write = port.writes[port.writes_filled];
  write.beats[write.beats_moved++] = beat;
  port.writes_filled += beat.last ? 1 : 0;
  ddr_.give_write_beat(index, cycle);
}

void AxiMemory::land_write(int index) {
  Port& port = ports_[index];
  const Transaction& write = port.writes.front();
  for (int beat = 0; beat < write.beats_moved && !write.fails; ++beat) {
    for (int byte = 0; byte < beat_bytes_; ++byte) {
      if (has_bit(write.beats[beat].strobes, byte)) {
        write.target[beat * beat_bytes_ + byte] = write.beats[beat].data[byte];
      }
    }
  }
  port.writes.pop();
  --port.writes_filled;
  port.offers_response = false;
  --in_flight_;
  ddr_.take_response(index);
}

}  // namespace voxsmith
