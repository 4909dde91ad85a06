#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>

#include "base/files.hpp"

namespace voxsmith {

/// The storage of one of the top module's ports. Wide ports hold one field for each AXI master.
class Pin {
 public:
  explicit Pin(void* storage) : bytes_(static_cast<uint8_t*>(storage)) {}

  /// The lowest eight bits.
  uint8_t get() const { return *bytes_; }
  void set(uint8_t value) const { *bytes_ = value; }

  /// The `index`th field of a port whose fields are whole bytes.
  uint8_t* field(int index, int bytes) const { return bytes_ + index * bytes; }

  /// The same, as a number.
  uint64_t number(int index, int bytes) const {
    uint64_t value = 0;
    std::memcpy(&value, field(index, bytes), bytes);
    return value;
  }
  void set_number(uint64_t value, int bytes) const { std::memcpy(bytes_, &value, bytes); }

  /// The same, for fields of fewer than eight bits.
  unsigned bits(int index, int width) const {
    const int first = index * width;
    const int bytes = (first + width + 7) / 8;
    return (number(0, bytes) >> first) & ((1U << width) - 1);
  }
  /// Only within the lowest eight bits.
  void set_bits(int index, int width, unsigned value) const {
    const unsigned mask = ((1U << width) - 1) << (index * width);
    set((get() & ~mask) | value << (index * width));
  }
  void set_bit(int index, bool value) const { set_bits(index, 1, value ? 1 : 0); }

 private:
  uint8_t* bytes_;
};

/// One instance of a built simulator. Its registers and RAMs start with random values.
class VerilatedEngine {
 public:
  VerilatedEngine(const Path& library, uint64_t seed);

  Pin pin(const std::string& name) const;

  /// Brings the outputs up to date with the inputs. Throws CheckFailure if an assertion fails.
  void evaluate() const;

 private:
  Path library_;
  const char* (*evaluate_)(void*);
  std::unique_ptr<void, void (*)(void*)> instance_;
};

}  // namespace voxsmith
