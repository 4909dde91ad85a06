#pragma once

#include <map>
#include <string_view>

#include "onnx/site.hpp"

namespace voxsmith::onnx_io {

/// How to translate one ONNX operator.
struct Rule {
  std::string_view type;
  /// Those that the rule honours, separated by spaces. A node with any other is refused.
  std::string_view attributes;
  void (*on_maps)(Site&) = nullptr;       ///< When an input depends on the sample.
  void (*on_constants)(Site&) = nullptr;  ///< When none does.
};

extern const std::vector<Rule> kArithmeticRules;
extern const std::vector<Rule> kActivationRules;
extern const std::vector<Rule> kConstantRules;
extern const std::vector<Rule> kNormalizationRules;
extern const std::vector<Rule> kReshapingRules;
extern const std::vector<Rule> kResamplingRules;
extern const std::vector<Rule> kSelectionRules;
extern const std::vector<Rule> kShuffleRules;
extern const std::vector<Rule> kVideoRules;
extern const std::vector<Rule> kWindowRules;

/// Evaluates an elementwise operator whose inputs are all constants.
void fold_elementwise(Site& site);

/// A clip that is written as a comparison with one number, and a Where that picks that number.
void compare_with_number(Site& site);
void clip_by_where(Site& site);

/// A Gelu that is written with Erf. The second is for Add, Mul and Div, and false unless they read
/// what the first began.
void begin_gelu(Site& site);
bool continues_gelu(Site& site);

/// Emits the convolution that does what this Transpose does, if it is a pixel or channel shuffle.
std::optional<View> shuffled(Site& site, const View& input, const std::vector<int>& permutation);

/// The shape that two shapes broadcast to.
Sizes broadcast_dims(Sizes first, Sizes second);

/// The constant, repeated to fill `dims`.
Constant broadcast_to(const Constant& constant, const Sizes& dims);

/// Emits x * scale + shift, refusing values that are not finite.
View apply_affine(Site& site, const View& input, Affine affine, std::string_view suffix = "");
View apply_scale(Site& site, const View& input, float scale, std::string_view suffix = "");

/// Emits a Resample along a logical axis, unless it would change nothing.
View apply_resample(Site& site, const View& input, int logical_axis, Resample resample,
                    std::string_view suffix = "");

/// A Conv whose output channel i is the sum of the input's channels sources[i], times `weight`. It
/// stands for whatever picks, pads or adds up channels.
View mix_channels(Site& site, const View& input, int logical_axis,
                  const std::vector<Sizes>& sources, float weight = 1);

/// Padding before and after along one axis. A negative amount crops.
struct Margin {
  int64_t begin;
  int64_t end;
};

/// Emits a Pad, unless there are no margins. Their key is the logical axis.
View apply_pad(Site& site, const View& input, const std::map<int, Margin>& margins, float value,
               std::string_view suffix = "");

/// Emits Add or Multiply on two feature maps, of which one may broadcast.
View combine_maps(Site& site, Operator op, View first, View second);

/// The indices start, start + step, and so on, along one axis.
struct Cut {
  int axis;
  int64_t start;
  int64_t step;
  int64_t count;
};

/// Of a Slice, or of one output of a Split.
std::vector<Cut> cuts_of(const Site& site, int output);
Constant cut_constant(const Constant& input, const std::vector<Cut>& cuts);

/// The axis of a Concat, after checking that its inputs agree along the others.
int concat_axis(const Site& site);
Constant join_constants(const std::vector<const Constant*>& parts, int axis);

/// A map of one channel.
View channel_maximum(Site& site, const View& input);

/// For a Mul or Div of a map and a constant. Defines the result if the map comes from a CumSum and
/// the constant undoes the count of its terms, as in a running mean. Otherwise it is false.
bool takes_running_mean(Site& site);

/// Of a Transpose.
std::vector<int> permutation_of(const Site& site);

/// Logical axis i of the result is axis permutation[i] of the input.
View transposed(const View& input, const std::vector<int>& permutation);

}  // namespace voxsmith::onnx_io
