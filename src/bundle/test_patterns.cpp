#include "bundle/test_patterns.hpp"

#include <algorithm>
#include <functional>
#include <random>

#include "bundle/words.hpp"
#include "engine/isa/encoding.hpp"
#include "engine/isa/weights.hpp"

namespace voxsmith {
namespace {

using Bytes = std::vector<int8_t>;

/// Enough for several bursts on every port.
constexpr int64_t kPortWords = 1024;
/// With this many passes the lanes read every bank, even if there is one lane.
constexpr int64_t kLanePasses = 16;
constexpr int64_t kLaneGroups = 2;
/// With its parameters a list has a prime number of entries, so that no two rows of the ring whose
/// numbers differ in one bit hold the same.
constexpr int64_t kRingListBlocks = 130;
constexpr int64_t kRingPlanes = 16;
constexpr int64_t kLongestRow = 2048;
constexpr int64_t kSummedPositions = 5;

struct Pattern {
  std::vector<isa::Instruction> instructions;
  /// The runtime makes up the input of a copy, and expects the same back.
  int64_t copied_bytes = 0;
  Bytes input;
  Bytes expected;
};

isa::Transfer transfer(isa::Region region, int64_t address, int64_t words) {
  const int64_t run = words % kPortWords == 0 ? kPortWords : words;
  return {.region = region,
          .address = address,
          .run = run,
          .count = {1, 1, words / run},
          .ddr_step = {0, 0, run},
          .buffer_step = {0, 0, run}};
}

isa::Instruction after(isa::Queue queue, const isa::Operation& operation) {
  isa::Instruction instruction{operation};
  instruction.wait[queue] = 1;
  return instruction;
}

Pattern copy_pattern(int64_t words) {
  return {
      .instructions = {{isa::Load{transfer(isa::kInputRegion, 0, words)}},
                       after(isa::kLoadQueue, isa::Store{transfer(isa::kOutputRegion, 0, words)})},
      .copied_bytes = words * isa::kWordBytes};
}

/// Loads the input at address 0, runs the Convs, and stores what they write after the input. Each
/// makes one row, and its `output` counts from the input's end.
Pattern conv_pattern(std::vector<isa::Conv> convs, std::vector<isa::Instruction> weight_loads,
                     Bytes input, Bytes expected) {
  const int64_t input_words = std::ssize(input) / isa::kWordBytes;
  const int64_t output_words = std::ssize(expected) / isa::kWordBytes;
  Pattern pattern{.instructions = std::move(weight_loads),
                  .input = std::move(input),
                  .expected = std::move(expected)};
  pattern.instructions.push_back({isa::Load{transfer(isa::kInputRegion, 0, input_words)}});
  for (isa::Conv& conv : convs) {
    conv.free_weights = 1;
    conv.grid_width = conv.grid_height = std::min<int64_t>(conv.length, kLongestRow);
    conv.high = {1, conv.grid_height, conv.grid_width};
    conv.output += input_words;
    conv.output_plane = conv.length;
    pattern.instructions.push_back(after(isa::kLoadQueue, conv));
  }
  pattern.instructions.push_back(
      {isa::Store{transfer(isa::kOutputRegion, input_words, output_words)}});
  pattern.instructions.back().wait[isa::kConvQueue] = std::ssize(convs);
  return pattern;
}

/// A list that gives each channel of a plane as it is.
void add_copy(int64_t plane, std::vector<isa::Entry>& entries) {
  isa::GroupParameters group{.channel_plane = plane};
  group.scales.fill(isa::dividing_scale(0));
  isa::BlockPair blocks;
  for (int64_t channel = 0; channel < isa::kBlockOutputs; ++channel) {
    isa::Block& block = blocks[channel / isa::kBlockInputs];
    block.plane = static_cast<int32_t>(plane);
    block.weights[channel * isa::kBlockInputs + channel % isa::kBlockInputs] = 1;
  }
  entries.insert(entries.end(), {isa::encode_parameters(group), isa::encode_blocks(blocks)});
}

void add_list(const std::vector<isa::Entry>& list, std::vector<isa::Entry>& entries) {
  entries.push_back(isa::encode_parameters({.entries = std::ssize(list)}));
  entries.insert(entries.end(), list.begin(), list.end());
}

int32_t block_sum(const isa::BlockPair& blocks, int64_t channel, const int8_t* words) {
  int32_t sum = 0;
  for (int64_t slot = 0; slot < isa::kSlots; ++slot) {
    const int8_t* inputs = words + blocks[slot].plane * isa::kWordBytes + slot * isa::kBlockInputs;
    for (int64_t input = 0; input < isa::kBlockInputs; ++input) {
      sum += blocks[slot].weights[channel * isa::kBlockInputs + input] * inputs[input];
    }
  }
  return sum;
}

isa::GroupParameters parameters(int64_t entries, uint8_t shift) {
  isa::GroupParameters group{.entries = entries};
  isa::ChannelScale scale = isa::dividing_scale(0);
  scale.shift = shift;
  group.scales.fill(scale);
  return group;
}

std::vector<isa::BlockPair> inverted(std::vector<isa::BlockPair> list) {
  for (isa::BlockPair& blocks : list) {
    for (isa::Block& block : blocks) {
      std::ranges::transform(block.weights, block.weights.begin(), std::bit_not<int8_t>());
    }
  }
  return list;
}

class PatternWriter {
 public:
  explicit PatternWriter(const EngineConfig& engine) : engine_(engine) {}

  std::string write() {
    out_.integer(8 * engine_.port_bytes);
    out_.integer(engine_.banks());
    add(copy_pattern(kPortWords));
    add(copy_pattern(engine_.buffer_words));
    add(lane_pattern());
    add(table_pattern());
    std::vector<isa::BlockPair> list(kRingListBlocks);
    std::ranges::generate(list, [&] { return random_blocks(kRingPlanes); });
    add(ring_pattern(list));
    add(ring_pattern(inverted(list)));
    add(channel_pattern());
    out_.text(constants_);
    return out_.bytes();
  }

 private:
  /// Never zero, which would hide a fault in whatever it is multiplied with. Its inverse is a
  /// weight too.
  int8_t random_value() {
    const auto size = static_cast<int>(1 + random_() % (isa::kMaxWeight - 1));
    return static_cast<int8_t>(random_() % 2 == 0 ? size : -size);
  }

  Bytes random_words(int64_t words) {
    Bytes bytes(words * isa::kWordBytes);
    std::ranges::generate(bytes, [&] { return random_value(); });
    return bytes;
  }

  isa::BlockPair random_blocks(int64_t planes) {
    isa::BlockPair blocks;
    for (isa::Block& block : blocks) {
      block.plane = static_cast<int32_t>(random_() % planes);
      std::ranges::generate(block.weights, [&] { return random_value(); });
    }
    return blocks;
  }

  /// Returns its offset in the constants.
  int64_t store(const auto& bytes) {
    const int64_t offset = round_up(std::ssize(constants_), isa::kInstructionBytes);
    constants_.resize(offset);
    constants_.append(bytes.begin(), bytes.end());
    return offset;
  }

  isa::Instruction store_weights(const std::vector<isa::Entry>& entries) {
    return {isa::LoadWeights{.offset = store(isa::pack_entries(entries)) / isa::kWordBytes,
                             .entries = std::ssize(entries)}};
  }

  /// Each multiplier of each lane has a share in the output, whose word n is lane n % lanes's.
  Pattern lane_pattern() {
    const int64_t length = kLanePasses * engine_.lanes;
    const Bytes input = random_words(length);
    const isa::GroupParameters group = parameters(1, 8);
    std::vector<isa::Entry> entries;
    Bytes expected;
    for (int64_t index = 0; index < kLaneGroups; ++index) {
      const isa::BlockPair blocks = random_blocks(1);
      entries.push_back(isa::encode_parameters(group));
      entries.push_back(isa::encode_blocks(blocks));
      for (int64_t position = 0; position < length; ++position) {
        for (int64_t channel = 0; channel < isa::kBlockOutputs; ++channel) {
          const int32_t sum = block_sum(blocks, channel, &input[position * isa::kWordBytes]);
          expected.push_back(isa::requantize(sum, group.scales[channel], 0, {}));
        }
      }
    }
    return conv_pattern({{.groups = kLaneGroups, .length = length}}, {store_weights(entries)},
                        input, expected);
  }

  /// Every lane looks up every value in its table, and then in the inverse table.
  Pattern table_pattern() {
    isa::Table table;
    std::ranges::generate(table, [&] { return random_value(); });
    Bytes input;
    for (int64_t index = 0; index < std::ssize(table) * engine_.lanes; ++index) {
      const int64_t pass = index / isa::kWordBytes / engine_.lanes;
      input.push_back(static_cast<int8_t>(pass * isa::kWordBytes + index % isa::kWordBytes));
    }
    const int64_t length = std::ssize(input) / isa::kWordBytes;
    std::vector<isa::Conv> convs;
    std::vector<isa::Entry> entries;
    Bytes expected;
    for (const int64_t output : {int64_t{0}, length}) {
      convs.insert(convs.end(), {{.kind = isa::kFillTable},
                                 {.use_table = 1, .length = length, .output = output}});
      add_list(isa::encode_table(table), entries);
      add_copy(0, entries);
      for (const int8_t value : input) {
        expected.push_back(table[value + isa::ChannelSums::kLevelOfZero]);
      }
      std::ranges::transform(table, table.begin(), std::bit_not<int8_t>());
    }
    return conv_pattern(convs, {store_weights(entries)}, input, expected);
  }

  /// A norm of as many channels as the channel memory has rows.
  Pattern channel_pattern() {
    const int64_t planes = isa::kChannelRows / isa::kWordChannels;
    const Bytes input = random_words(planes * kSummedPositions);
    Bytes expected(input.size());
    std::vector<isa::Entry> copies;
    std::vector<isa::Entry> norm;
    for (int64_t row = 0; row < isa::kChannelRows; ++row) {
      const auto at = [&](int64_t position) {
        return (row / isa::kWordChannels * kSummedPositions + position) * isa::kWordBytes +
               row % isa::kWordChannels;
      };
      isa::ChannelSums sums;
      for (int64_t position = 0; position < kSummedPositions; ++position) {
        sums.add(input[at(position)]);
      }
      isa::NormEntry entry{.row = row,
                           .restarts = 1,
                           .adds = 1,
                           .makes_scale = 1,
                           .count = kSummedPositions,
                           .weight = 1};
      entry.gain = int64_t{50} << isa::kGainFractionBits;
      entry.negative_gain = entry.gain / 2;
      entry.least_deviation = isa::least_deviation(entry.gain);
      norm.push_back(isa::encode_norm(entry));
      for (int64_t position = 0; position < kSummedPositions; ++position) {
        expected[at(position)] =
            isa::requantize(input[at(position)], isa::norm_scale(entry, sums), 0, {});
      }
    }
    for (int64_t plane = 0; plane < planes; ++plane) {
      add_copy(plane, copies);
    }
    std::vector<isa::Entry> entries = copies;
    add_list(norm, entries);
    entries.insert(entries.end(), copies.begin(), copies.end());

    isa::Conv summing{
        .groups = planes, .length = kSummedPositions, .input_plane = kSummedPositions};
    isa::Conv scaling = summing;
    summing.summed_width = kSummedPositions;
    scaling.scale_source = isa::kNormScales;
    return conv_pattern({summing, {.kind = isa::kNormalize}, scaling}, {store_weights(entries)},
                        input, expected);
  }

  /// One list is repeated until it has been in every row of the ring. Its biases cancel its sums,
  /// and nothing is scaled down, so that one wrong bit of one weight shows.
  Pattern ring_pattern(const std::vector<isa::BlockPair>& list) {
    const Bytes input = random_words(kRingPlanes);
    const Bytes result = random_words(1);
    isa::GroupParameters group = parameters(kRingListBlocks, 0);
    std::vector<isa::Entry> entries(1);
    for (const isa::BlockPair& blocks : list) {
      entries.push_back(isa::encode_blocks(blocks));
      for (int64_t channel = 0; channel < isa::kBlockOutputs; ++channel) {
        group.scales[channel].bias -= block_sum(blocks, channel, input.data());
      }
    }
    for (int64_t channel = 0; channel < isa::kBlockOutputs; ++channel) {
      group.scales[channel].bias += result[channel] / 2;
    }
    entries[0] = isa::encode_parameters(group);

    const int64_t lists = ceil_div(engine_.ring_entries, std::ssize(entries));
    Bytes expected;
    for (int64_t index = 0; index < lists * isa::kBlockOutputs; ++index) {
      expected.push_back(static_cast<int8_t>(result[index % isa::kBlockOutputs] / 2));
    }
    const std::vector<isa::Instruction> loads(lists, store_weights(entries));
    return conv_pattern({{.groups = lists, .input_plane = 1}}, loads, input, expected);
  }

  void add(const Pattern& pattern) {
    const bool copies = pattern.copied_bytes > 0;
    out_.integer(copies ? pattern.copied_bytes : std::ssize(pattern.input));
    out_.integer(copies ? pattern.copied_bytes : std::ssize(pattern.expected));
    out_.integer(copies ? -1 : store(pattern.input));
    out_.integer(copies ? -1 : store(pattern.expected));
    for (int queue = 0; queue < isa::kQueues; ++queue) {
      std::string stream;
      for (const isa::Instruction& instruction : pattern.instructions) {
        if (instruction.queue() == queue) {
          const isa::EncodedInstruction encoded = isa::encode(instruction);
          stream.append(encoded.begin(), encoded.end());
        }
      }
      out_.integer(store(stream));
      out_.integer(std::ssize(stream) / isa::kInstructionBytes);
    }
  }

  EngineConfig engine_;
  std::mt19937 random_{1};
  words::Writer out_;
  std::string constants_;
};

}  // namespace

std::string encode_test_patterns(const EngineConfig& engine) {
  return PatternWriter(engine).write();
}

}  // namespace voxsmith
