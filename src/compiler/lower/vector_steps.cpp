#include "compiler/lower/vector_steps.hpp"

#include <algorithm>

#include "base/integers.hpp"

namespace voxsmith::compiler {
namespace {

Piece copy_piece(const Axes& size, int input = 0) {
  return {.target = whole_box(size), .sources = {{.input = input}}};
}

Piece fill_piece(const Box& target, int8_t value) {
  return {.target = target, .constants = {.mode = isa::kFill, .output_zero = value}};
}

void add_unless_empty(const Piece& piece, VectorStep& step) {
  if (volume(size_of(piece.target)) > 0) {
    step.pieces.push_back(piece);
  }
}

/// Fills what `inner`, whose spatial steps are 1, leaves of its planes of a tensor.
void fill_around(const Box& inner, const Axes& size, int8_t value, VectorStep& step) {
  Box rest = whole_box(size);
  rest[kPlaneAxis] = inner[kPlaneAxis];
  for (int axis = kDepthAxis; axis < kAxes; ++axis) {
    const int64_t end = inner[axis].start + inner[axis].count;
    for (const Range& side : {Range{0, inner[axis].start}, Range{end, size[axis] - end}}) {
      rest[axis] = side;
      add_unless_empty(fill_piece(rest, value), step);
    }
    rest[axis] = inner[axis];
  }
}

void set_scale(const isa::VectorScale& scale, const isa::OutputRange& range,
               isa::Vector& constants) {
  constants.weight = scale.weight;
  constants.shift = scale.shift;
  set_range(range, constants);
}

/// Consecutive outputs along one axis whose windows are cut alike by the input's edges.
struct WindowRun {
  Range target;
  Walk walk;
  int64_t padded_taps = 0;
};

std::vector<WindowRun> window_runs(const Window& window, int axis, int64_t inputs,
                                   int64_t outputs) {
  const int64_t stride = window.stride[axis];
  std::vector<WindowRun> runs;
  int64_t output = 0;
  for (const auto& [first, taps, padded_taps] : pool_reaches(window, axis, inputs, outputs)) {
    const WindowRun run{{output++, 1}, {first, stride, taps, window.dilation[axis]}, padded_taps};
    WindowRun* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->walk.taps == run.walk.taps &&
        last->padded_taps == run.padded_taps &&
        last->walk.start + last->target.count * stride == run.walk.start) {
      ++last->target.count;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

/// One piece for each way that the edges cut the window. `constants_for` gets the number of taps
/// inside the input, and inside the padded input. A window wholly in the padding gives `empty`.
VectorStep window_step(const Window& window, const Axes& input, const Axes& output, int8_t empty,
                       const auto& constants_for) {
  std::array<std::vector<WindowRun>, 3> runs;
  for (int axis = 0; axis < 3; ++axis) {
    runs[axis] = window_runs(window, axis, input[axis + 1], output[axis + 1]);
  }
  VectorStep step;
  for (const WindowRun& depth : runs[0]) {
    for (const WindowRun& height : runs[1]) {
      for (const WindowRun& width : runs[2]) {
        const Box target{Range{0, output[kPlaneAxis]}, depth.target, height.target, width.target};
        const int64_t taps = depth.walk.taps * height.walk.taps * width.walk.taps;
        const int64_t padded_taps = depth.padded_taps * height.padded_taps * width.padded_taps;
        step.pieces.push_back(taps == 0
                                  ? fill_piece(target, empty)
                                  : Piece{target,
                                          {{0, {Walk{}, depth.walk, height.walk, width.walk}}},
                                          constants_for(taps, padded_taps)});
      }
    }
  }
  return step;
}

/// Outputs `period` apart that share a fraction and whose sources are evenly spaced.
struct ResampleRun {
  Range target;
  Walk walk;
  int64_t fraction = 0;
};

std::vector<ResampleRun> resample_runs(const Resample& resample, int64_t period) {
  std::vector<ResampleRun> runs;
  for (int64_t first = 0; first < period; ++first) {
    for (int64_t output = first; output < std::ssize(resample.taps); output += period) {
      const Resample::Tap& tap = resample.taps[output];
      const int64_t fraction = QuantizedResample::rounded(tap.fraction);
      if (output != first && runs.back().fraction == fraction) {
        ResampleRun& run = runs.back();
        if (run.target.count == 1) {
          run.walk.step = tap.source - run.walk.start;
        }
        if (run.walk.start + run.target.count * run.walk.step == tap.source) {
          ++run.target.count;
          continue;
        }
      }
      runs.push_back({{output, 1, period}, {tap.source, 1, fraction == 0 ? 1 : 2}, fraction});
    }
  }
  return runs;
}

}  // namespace

VectorStep split_phases(const Phases& phases, const Axes& whole, const Axes& split, int8_t fill) {
  VectorStep step;
  for (int64_t phase = 0; phase < phases.count(); ++phase) {
    Piece piece = copy_piece(split);
    piece.target[kPlaneAxis] = {phase, whole[kPlaneAxis], phases.count()};
    for (int axis = kDepthAxis; axis < kAxes; ++axis) {
      const int64_t stride = phases.stride()[axis - 1];
      const int64_t remainder = phases.remainders(phase)[axis - 1];
      piece.target[axis].count = std::min(split[axis], ceil_div(whole[axis] - remainder, stride));
      piece.sources[0].walks[axis] = {remainder, stride};
    }
    add_unless_empty(piece, step);
    fill_around(piece.target, split, fill, step);
  }
  return step;
}

VectorStep merge_phases(const Phases& phases, const Axes& whole) {
  VectorStep step;
  for (int64_t phase = 0; phase < phases.count(); ++phase) {
    Piece piece = copy_piece(whole);
    piece.sources[0].walks[kPlaneAxis] = {phase, phases.count()};
    for (int axis = kDepthAxis; axis < kAxes; ++axis) {
      const int64_t stride = phases.stride()[axis - 1];
      const int64_t remainder = phases.remainders(phase)[axis - 1];
      piece.target[axis] = {remainder, ceil_div(whole[axis] - remainder, stride), stride};
    }
    add_unless_empty(piece, step);
  }
  return step;
}

VectorStep max_pool_step(const MaxPool& pool, const Axes& input, const Axes& output) {
  return window_step(pool.window, input, output, INT8_MIN,
                     [](int64_t, int64_t) { return isa::Vector{.mode = isa::kMaximum}; });
}

VectorStep average_step(const QuantizedAverage& average, int32_t input_zero, const Axes& input,
                        const Axes& output) {
  const auto constants_for = [&](int64_t taps, int64_t padded_taps) {
    isa::Vector constants{.mode = isa::kWeightedSum, .source_zero = input_zero};
    const auto divisor = static_cast<double>(average.pool.count_padding ? padded_taps : taps);
    set_scale(isa::vector_scale(average.rescale / divisor), average.range, constants);
    return constants;
  };
  return window_step(average.pool.window, input, output, average.range.apply(0), constants_for);
}

VectorStep resample_step(const Resample& resample, const Axes& output) {
  constexpr int64_t kLongestPeriod = 16;
  constexpr int64_t kOne = 1 << QuantizedResample::kFractionBits;
  std::vector<ResampleRun> fewest = resample_runs(resample, 1);
  for (int64_t period = 2; period <= kLongestPeriod; ++period) {
    if (std::vector<ResampleRun> runs = resample_runs(resample, period);
        runs.size() < fewest.size()) {
      fewest = std::move(runs);
    }
  }
  VectorStep step;
  for (const ResampleRun& run : fewest) {
    Piece& piece = step.pieces.emplace_back(copy_piece(output));
    piece.target[resample.axis + 1] = run.target;
    piece.sources[0].walks[resample.axis + 1] = run.walk;
    if (run.fraction != 0) {
      piece.constants = {.mode = isa::kWeightedSum,
                         .weight = kOne - run.fraction,
                         .weight_step = 2 * run.fraction - kOne,
                         .shift = QuantizedResample::kFractionBits};
    }
  }
  return step;
}

VectorStep pad_step(const QuantizedPad& pad, const Axes& input, const Axes& output) {
  Piece piece = copy_piece(output);
  for (int axis = kDepthAxis; axis < kAxes; ++axis) {
    const int64_t begin = pad.begin[axis - 1];
    piece.target[axis] = overlap({-begin, output[axis]}, {0, input[axis]});
    piece.sources[0].walks[axis].start = piece.target[axis].start - begin;
  }
  VectorStep step;
  add_unless_empty(piece, step);
  fill_around(piece.target, output, pad.value, step);
  return step;
}

VectorStep repeat_edges_step(const Axes& input, const Axes& output) {
  VectorStep step{{copy_piece(input)}};
  for (int axis = kDepthAxis; axis < kAxes; ++axis) {
    if (output[axis] == input[axis]) {
      continue;
    }
    for (size_t index = step.pieces.size(); index-- > 0;) {
      step.pieces[index].target[axis].start = 1;
      for (const int64_t side : {0, 1}) {
        Piece edge = step.pieces[index];
        edge.target[axis] = {side * (output[axis] - 1), 1};
        edge.sources[0].walks[axis].start = side * (input[axis] - 1);
        step.pieces.push_back(edge);
      }
    }
  }
  return step;
}

VectorStep concat_step(std::span<const Axes> inputs) {
  VectorStep step{.joins = true};
  int64_t plane = 0;
  for (int input = 0; input < std::ssize(inputs); ++input) {
    step.pieces.push_back(copy_piece(inputs[input], input));
    step.pieces.back().target[kPlaneAxis].start = plane;
    plane += inputs[input][kPlaneAxis];
  }
  return step;
}

VectorStep table_step(const QuantizedTable& table, const Axes& size) {
  Piece piece = copy_piece(size);
  piece.constants = {.mode = isa::kWeightedSum, .use_table = 1};
  return {{piece}, table.table};
}

VectorStep multiply_step(const QuantizedMultiply& multiply, int32_t first_zero, int32_t second_zero,
                         const Axes& first, const Axes& second) {
  Piece piece = copy_piece(first);
  Piece::Source& factor = piece.sources.emplace_back(Piece::Source{.input = 1});
  for (int axis = kDepthAxis; axis < kAxes; ++axis) {
    factor.walks[axis].step = second[axis] == 1 ? 0 : 1;
  }
  piece.constants = {.mode = isa::kProduct, .source_zero = first_zero, .second_zero = second_zero};
  set_scale(multiply.scale, multiply.range, piece.constants);
  return {{piece}};
}

VectorStep statistics_step(const Dims& chunk, int32_t input_zero, const Axes& input,
                           const Axes& output) {
  const Axes chunks{output[kPlaneAxis], output[kDepthAxis], output[kHeightAxis], 1};
  const VectorStep sums = window_step({chunk, chunk}, input, chunks, 0, [&](int64_t, int64_t) {
    return isa::Vector{.mode = isa::kWeightedSum, .raw = 1, .source_zero = input_zero};
  });
  VectorStep step = sums;
  for (Piece squares : sums.pieces) {
    squares.constants.mode = isa::kSquareSum;
    squares.target[kWidthAxis].start = isa::kWordChannels;
    step.pieces.push_back(squares);
  }
  return step;
}

}  // namespace voxsmith::compiler
