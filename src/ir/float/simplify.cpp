#include "ir/float/simplify.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace voxsmith {
namespace {

void remove_unused(Graph& graph) {
  drop_unneeded_nodes(graph);

  std::vector<Shape> tensors;
  std::vector<TensorId> renumbered(graph.tensors.size());
  const auto keep = [&](TensorId& tensor) {
    tensors.push_back(graph.tensors[tensor]);
    renumbered[tensor] = static_cast<TensorId>(tensors.size() - 1);
    tensor = renumbered[tensor];
  };
  for (Port& port : graph.inputs) {
    keep(port.tensor);
  }
  for (Node& node : graph.nodes) {
    for (TensorId& input : node.inputs) {
      input = renumbered[input];
    }
    keep(node.output);
  }
  for (Port& port : graph.outputs) {
    port.tensor = renumbered[port.tensor];
  }
  graph.tensors = std::move(tensors);
}

/// Applies `affine` to values that are laid out by channel, and to their offsets.
void scale_and_shift(std::vector<float>& factors, std::vector<float>& offsets,
                     const Affine& affine) {
  const size_t per_channel = factors.size() / offsets.size();
  for (size_t channel = 0; channel < offsets.size(); ++channel) {
    const float scale = affine.scale[channel];
    for (size_t index = 0; scale != 1 && index < per_channel; ++index) {
      factors[channel * per_channel + index] *= scale;
    }
    offsets[channel] = offsets[channel] * scale + affine.shift[channel];
  }
}

/// One pass over the nodes in order. A node that is bypassed stays until remove_unused().
class Sweep {
 public:
  explicit Sweep(Graph& graph)
      : graph_(graph),
        producers_(graph.tensors.size()),
        uses_(use_counts(graph)),
        replacements_(graph.tensors.size()),
        bounds_(graph.tensors.size(), Clip{-INFINITY, INFINITY}) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
    for (Node& node : graph.nodes) {
      producers_[node.output] = &node;
    }
  }

  void run() {
    for (Node& node : graph_.nodes) {
      for (TensorId& input : node.inputs) {
        input = replacements_[input];
      }
      rewrite(node);
    }
    for (Port& port : graph_.outputs) {
      port.tensor = replacements_[port.tensor];
    }
  }

 private:
  void rewrite(Node& node) {
    if (const auto* affine = std::get_if<Affine>(&node.op)) {
      fold_affine(node, *affine);
    } else if (const auto* clip = std::get_if<Clip>(&node.op)) {
      fold_clip(node, *clip);
    } else if (auto* conv = std::get_if<Conv>(&node.op)) {
      absorb_padding(node, conv->geometry);
    } else if (std::holds_alternative<Multiply>(node.op)) {
      broadcast_instead_of_repeating(node);
      fuse_gate(node);
    } else if (std::holds_alternative<MaxPool>(node.op)) {
      bounds_[node.output] = bounds_[node.inputs[0]];
    }
  }

  template <class Kind>
  Kind* produced_by(TensorId tensor) const {
    return producers_[tensor] != nullptr ? std::get_if<Kind>(&producers_[tensor]->op) : nullptr;
  }

  /// The operator before `node`, if it is of this kind and may be changed for `node`'s sake.
  template <class Kind>
  Kind* private_producer(const Node& node) const {
    return uses_[node.inputs[0]] == 1 ? produced_by<Kind>(node.inputs[0]) : nullptr;
  }

  void bypass(const Node& node) {
    replacements_[node.output] = node.inputs[0];
    uses_[node.inputs[0]] += uses_[node.output] - 1;
  }

  /// Makes `input` the tensor that its own producer reads.
  void skip_producer(TensorId& input) {
    --uses_[input];
    input = producers_[input]->inputs[0];
    ++uses_[input];
  }

  void fold_affine(const Node& node, const Affine& affine) {
    if (auto* conv = private_producer<Conv>(node)) {
      scale_and_shift(conv->weights, conv->bias, affine);
    } else if (auto* normalize = private_producer<Normalize>(node)) {
      scale_and_shift(normalize->scale, normalize->shift, affine);
    } else if (auto* earlier = private_producer<Affine>(node)) {
      scale_and_shift(earlier->scale, earlier->shift, affine);
    } else if (!all_are(affine.scale, 1) || !all_are(affine.shift, 0)) {
      return;
    }
    bypass(node);
  }

  void fold_clip(const Node& node, const Clip& clip) {
    Clip& known = bounds_[node.inputs[0]];
    const auto clipped = [&](const Clip& range) {
      return Clip{std::clamp(range.min, clip.min, clip.max),
                  std::clamp(range.max, clip.min, clip.max)};
    };
    if (known.min >= clip.min && known.max <= clip.max) {
      bypass(node);
    } else if (auto* earlier = private_producer<Clip>(node)) {
      *earlier = clipped(*earlier);
      known = clipped(known);
      bypass(node);
    } else {
      bounds_[node.output] = clipped(known);
    }
  }

  void absorb_padding(Node& node, ConvGeometry& geometry) {
    const auto* pad = produced_by<Pad>(node.inputs[0]);
    if (pad == nullptr || geometry.transposed || pad->value != 0 ||
        std::ranges::min(pad->begin) < 0 || std::ranges::min(pad->end) < 0 ||
        std::get<Conv>(node.op).dense) {
      return;
    }
    for (int axis = 0; axis < 3; ++axis) {
      geometry.window.pad_begin[axis] += pad->begin[axis];
      geometry.window.pad_end[axis] += pad->end[axis];
    }
    skip_producer(node.inputs[0]);
    absorb_padding(node, geometry);
  }

  bool is_repeated(TensorId tensor) const {
    const auto* resample = produced_by<Resample>(tensor);
    return resample != nullptr &&
           graph_.tensors[producers_[tensor]->inputs[0]].extent[resample->axis] == 1;
  }

  /// Squeeze-and-excite is often written as x * gate.expand_as(x).
  void broadcast_instead_of_repeating(Node& node) {
    if (is_repeated(node.inputs[0]) && !is_repeated(node.inputs[1]) &&
        graph_.tensors[node.inputs[0]] == graph_.tensors[node.inputs[1]]) {
      std::swap(node.inputs[0], node.inputs[1]);
    }
    while (is_repeated(node.inputs[1])) {
      skip_producer(node.inputs[1]);
    }
  }

  void fuse_gate(Node& node) {
    for (int side = 0; side < 2; ++side) {
      const TensorId gate = node.inputs[side];
      const TensorId gated = node.inputs[1 - side];
      const auto* curve = produced_by<Curve>(gate);
      if (curve == nullptr || producers_[gate]->inputs[0] != gated) {
        continue;
      }
      const bool hard = curve->kind == Curve::kHardSigmoid &&
                        std::abs(curve->alpha * 6 - 1) < 1e-6F && curve->beta == 0.5F;
      if (hard || curve->kind == Curve::kSigmoid) {
        node.op = Curve{hard ? Curve::kHardSwish : Curve::kSwish};
        node.inputs = {gated};
        return;
      }
    }
  }

  Graph& graph_;
  std::vector<Node*> producers_;
  std::vector<int> uses_;  ///< Never too few; a reader that has gone may still be counted.
  std::vector<TensorId> replacements_;
  std::vector<Clip> bounds_;  ///< What each tensor's values are known to lie in.
};

}  // namespace

void drop_unneeded_nodes(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const Port& port : graph.outputs) {
    needed[port.tensor] = true;
  }
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const TensorId input : node.inputs) {
      needed[input] = needed[input] || needed[node.output];
    }
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed[node.output]; });
}

void simplify(Graph& graph) {
  remove_unused(graph);
  // The second sweep drops Affines that the first one merged into the identity.
  for (int sweep = 0; sweep < 2; ++sweep) {
    Sweep(graph).run();
    remove_unused(graph);
  }
}

}  // namespace voxsmith
