#pragma once

/// The settings of the loss that both the fine-tuning in libtorch and voxsmith.torch use.
namespace voxsmith::pruning {

constexpr double kTemperature = 2;
/// Of the errors at all layers' inputs together, against that at the outputs.
constexpr double kFeatureWeight = 4;

}  // namespace voxsmith::pruning
