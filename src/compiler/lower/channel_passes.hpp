#pragma once

#include "compiler/lower/engine_graph.hpp"
#include "ir/integer/quantized_graph.hpp"

/// Array steps in which each channel keeps to itself, and the drain does the work.
namespace voxsmith::compiler {

/// Adds the blocks that multiply each channel of a plane, at this tap, by its weight.
void add_diagonal(BlockList& list, int64_t plane, const std::array<uint8_t, 3>& tap,
                  const std::array<int8_t, isa::kWordChannels>& weights);

/// An exact copy, for the sake of the drain's table or its sums.
ArrayStep copy_pass(int64_t planes);

/// `factor` is from as_array_factor(). With `is_gate`, the second input has a single position.
ArrayStep product_pass(int64_t planes, const isa::VectorScale& factor, int32_t first_zero,
                       int32_t second_zero, const isa::OutputRange& range, bool is_gate);

/// These two read their input's sums from the channel memory.
ArrayStep mean_pass(const QuantizedMean& mean, const QuantizedTensor& input);
/// With `is_paired`, a word holds two positions: see thin_tensors.hpp.
ArrayStep norm_pass(const QuantizedNormalize& normalize, int64_t positions, bool is_paired);

}  // namespace voxsmith::compiler
