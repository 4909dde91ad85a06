#include "data/sets/blending.hpp"

#include <algorithm>
#include <span>

#include "data/formats/runtime_voxels.hpp"
#include "data/sets/transforms.hpp"

namespace voxsmith {
namespace {

/// One output's way from windows to a result, which it borrows.
class Blender {
 public:
  Blender(const Preprocessing& preprocessing, const voxsmith_placement& placement,
          const Shape& output, float threshold, voxsmith_content content,
          const voxsmith_voxels& result)
      : settings_(runtime_settings(preprocessing)), depth_(output.extent[0]) {
    voxsmith_blending job{.settings = settings_.get(),
                          .placement = placement,
                          .channels = output.channels,
                          .threshold = threshold,
                          .content = content,
                          .result = result,
                          .workers = pool_workers()};
    std::ranges::copy(output.extent, job.window);
    voxsmith_blender* made = nullptr;
    voxsmith_refusal refusal{};
    const bool good = voxsmith_make_blender(&job, &made, &refusal);
    blender_.reset(made);
    require_allocated(!refusal.lacks_memory);
    ensure(good, "Preparer has checked the labels");
  }

  BlendingCost cost() const {
    return {voxsmith_blended_windows(blender_.get()), voxsmith_blending_bytes(blender_.get())};
  }

  Dims origin(int64_t window) const {
    return std::to_array(voxsmith_blended_window(blender_.get(), window).origin);
  }

  void add(int64_t window, const FloatMap& scores) {
    require_allocated(voxsmith_blend(blender_.get(), window, 0, depth_, scores.values.data()));
  }

 private:
  std::shared_ptr<const voxsmith_settings> settings_;
  int64_t depth_;
  std::unique_ptr<voxsmith_blender, void (*)(voxsmith_blender*)> blender_{nullptr,
                                                                          voxsmith_free_blender};
};

/// There is a blender for each of the first outputs. They all take the windows in one order.
void slide(const Signature& model, const Predictor& predict, const std::vector<FloatMap>& inputs,
           std::span<Blender> blenders) {
  const Dims& window = model.inputs.at(0).shape.extent;
  for (int64_t number = 0; number < blenders[0].cost().windows; ++number) {
    std::vector<FloatMap> parts;
    if (inputs.at(0).shape.extent == window) {
      parts = predict(inputs);
    } else {
      for (const FloatMap& input : inputs) {
        parts.push_back(cut(input, blenders[0].origin(number), window));
      }
      parts = predict(parts);
    }
    for (size_t output = 0; output < blenders.size(); ++output) {
      ensure(parts.at(output).shape == model.outputs[output].shape, "outputs have their shapes");
      blenders[output].add(number, parts[output]);
    }
  }
}

voxsmith_placement placement_of(const Preparer& preparer, const WholeCase& whole) {
  if (whole.placement) {
    return *whole.placement->steps;
  }
  const Shape& shape =
      preparer.slides() ? whole.sample.inputs.at(0).shape : preparer.model().outputs.at(0).shape;
  return voxsmith_plain_placement(shape.extent.data());
}

template <class Element>
FeatureMap<Element> predict_first_output(const Preparer& preparer,
                                         const Preprocessing& preprocessing,
                                         const Predictor& predict, const WholeCase& whole,
                                         voxsmith_content content) {
  const Signature& model = preparer.model();
  const Shape& output = model.outputs.at(0).shape;
  const voxsmith_placement placement = placement_of(preparer, whole);
  const Shape shape{content == VOXSMITH_LABELS ? 1 : output.channels,
                    std::to_array(placement.stored)};
  FeatureMap<Element> result{shape, std::vector<Element>(shape.elements())};
  Blender blender(preprocessing, placement, output, model.threshold, content, voxels_of(result));
  slide(model, predict, whole.sample.inputs, {&blender, 1});
  return result;
}

}  // namespace

std::vector<FloatMap> predict_in_windows(const Signature& model, const Predictor& predict,
                                         const std::vector<FloatMap>& inputs,
                                         const Preprocessing& preprocessing) {
  const Dims& window = model.inputs.at(0).shape.extent;
  const Dims& whole = inputs.at(0).shape.extent;
  if (whole == window) {
    return predict(inputs);
  }
  std::vector<FloatMap> results(model.outputs.size());
  std::vector<Blender> blenders;
  for (size_t index = 0; index < results.size(); ++index) {
    const Shape& output = model.outputs[index].shape;
    ensure(output.extent == window, "a model that slides has an output for each position");
    results[index] = {{output.channels, whole},
                      std::vector<float>(output.channels * volume(whole))};
    blenders.emplace_back(preprocessing, voxsmith_plain_placement(whole.data()), output, 0,
                          VOXSMITH_SCORES, voxels_of(results[index]));
  }
  slide(model, predict, inputs, blenders);
  return results;
}

FeatureMap<int32_t> predict_classes(const Preparer& preparer, const Predictor& predict,
                                    const WholeCase& whole) {
  Preprocessing numbered = preparer.preprocessing();
  numbered.labels.clear();
  return predict_first_output<int32_t>(preparer, numbered, predict, whole, VOXSMITH_LABELS);
}

FloatMap predict_scan(const Preparer& preparer, const Predictor& predict, const WholeCase& whole,
                      ScanContent content) {
  return predict_first_output<float>(
      preparer, preparer.preprocessing(), predict, whole,
      content == ScanContent::kLabels ? VOXSMITH_LABELS : VOXSMITH_PROBABILITIES);
}

BlendingCost blending_cost(const Preparer& preparer, const WholeCase& whole) {
  return Blender(preparer.preprocessing(), placement_of(preparer, whole),
                 preparer.model().outputs.at(0).shape, 0, VOXSMITH_LABELS, {})
      .cost();
}

}  // namespace voxsmith
