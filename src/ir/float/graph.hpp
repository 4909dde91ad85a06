#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/float/window.hpp"

/// The float graph: a few operators on channel-first 3D maps of one sample. The importer brings
/// every spelling of them to this form.
namespace voxsmith {

using TensorId = int32_t;

struct Conv {
  ConvGeometry geometry;
  /// [output][input within its group][kd][kh][kw], for transposed convolutions too.
  std::vector<float> weights;
  std::vector<float> bias;  ///< One for each output channel.
  bool dense = false;       ///< The model wrote it as a matrix product, and so does the exporter.
};

/// x * scale + shift, with one value of each for every channel.
struct Affine {
  std::vector<float> scale;
  std::vector<float> shift;
};

/// Relu is a clip to [0, infinity).
struct Clip {
  float min = 0;
  float max = std::numeric_limits<float>::infinity();
};

/// LeakyRelu and PRelu, with a slope for every channel.
struct Leaky {
  std::vector<float> slopes;
};

/// An activation that the engine looks up in a table. alpha and beta are ONNX's: kHardSigmoid uses
/// both, kElu uses alpha, and the others use neither. kGelu is the exact form, with erf.
struct Curve {
  enum Kind : uint8_t { kSigmoid, kSwish, kHardSigmoid, kHardSwish, kElu, kTanh, kGelu };
  Kind kind = kSigmoid;
  float alpha = 1;
  float beta = 0;

  float operator()(float x) const;
};

/// Two inputs. The second may have 1 in place of any of the first's four sizes.
struct Add {};
struct Multiply {};

/// The output tensor's shape settles ceil_mode. Padding never wins a maximum.
struct MaxPool {
  Window window;
};

/// Global and partial means too. The divisor counts the taps inside the input, or with
/// `count_padding` those inside the padded input.
struct AveragePool {
  Window window;
  bool count_padding = false;
};

/// Constant padding of the spatial axes. Negative amounts crop.
struct Pad {
  Dims begin{};
  Dims end{};
  float value = 0;
};

/// Along the channels, of any number of inputs.
struct Concat {};

/// Resamples one spatial axis: nearest and linear Resize, and edge or reflect padding.
struct Resample {
  /// x[source] * (1 - fraction) + x[source + 1] * fraction. A zero fraction reads one value only.
  struct Tap {
    int64_t source = 0;
    float fraction = 0;

    bool operator==(const Tap&) const = default;
  };
  int axis = 0;           ///< 0 to 2.
  std::vector<Tap> taps;  ///< One for each output index.
  float scale = 0;        ///< The factor that the model gave, if any. Only the exporter reads it.
};

/// Group norm with the statistics of the sample at hand. Instance norm has a group per channel.
struct Normalize {
  int64_t groups = 1;
  float epsilon = 1e-5F;
  std::vector<float> scale;  ///< One for each channel, like `shift`.
  std::vector<float> shift;
};

/// Over the channels, and only as the producer of a graph output that nothing else reads.
struct Softmax {};

using Operator = std::variant<Conv, Affine, Clip, Leaky, Curve, Add, Multiply, MaxPool, AveragePool,
                              Pad, Concat, Resample, Normalize, Softmax>;

struct Node {
  std::string name;  ///< Unique. It is the user's text: escape it wherever it is printed.
  Operator op;
  std::vector<TensorId> inputs;
  TensorId output = 0;
};

/// What the model's file declares about a port beyond one sample's size. Only the exporter needs
/// it.
struct PortDeclaration {
  int32_t element_type = 1;  ///< ONNX's number for it; 1 is float32.
  bool has_batch_axis = true;
  int64_t batch_size = 0;  ///< 0 if it is symbolic.
  std::string batch_name = "batch";

  bool operator==(const PortDeclaration&) const = default;
};

/// A model input or output, and how the user lays it out.
struct Port {
  std::string name;
  TensorId tensor = 0;
  /// One sample as the user stores it, without the batch axis.
  std::vector<int64_t> dims;
  /// The user's element for channel c at (d, h, w) is at (c, d, h, w) . strides.
  std::array<int64_t, 4> strides{};
  PortDeclaration declared;
  /// Such ports come last, and in pairs: each output becomes its input at the next step.
  bool is_state = false;

  bool operator==(const Port&) const = default;
};

struct Graph {
  std::vector<Shape> tensors;  ///< Indexed by TensorId.
  std::vector<Node> nodes;     ///< Producers come before their readers.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Whether an operator's coefficients, such as an Affine's scales, are all this one number.
bool all_are(const std::vector<float>& values, float value);

/// Throws std::logic_error if shapes, sizes or the order of nodes are inconsistent.
void verify(const Graph& graph);

/// For each tensor, the indices of the nodes that read it, once for each use.
std::vector<std::vector<int>> readers(const Graph& graph);

/// For each tensor, how often a node or an output reads it.
std::vector<int> use_counts(const Graph& graph);

/// Such as "Conv", "ConvTranspose", "Dense", "Relu" or "Swish", for reports and messages.
std::string_view kind_name(const Operator& op);

/// Zero weights and taps on padding count as multiplies, and the gaps of a transposed convolution
/// do not. Only Conv nodes have any.
int64_t mac_count(const Graph& graph);

/// A port that stores the tensor as [C][D][H][W].
Port channel_first_port(std::string name, TensorId tensor, const Shape& shape);

}  // namespace voxsmith
