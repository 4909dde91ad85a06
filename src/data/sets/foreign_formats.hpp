#pragma once

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "data/sets/foreign_settings.hpp"

/// The readers behind foreign_settings.hpp. They throw InputError, or a JSON error for a missing
/// entry or one of the wrong type.
namespace voxsmith {

/// nnU-Net's regions are in the order of their keys.
using ForeignJson = nlohmann::ordered_json;

ForeignJson read_foreign_json(const Path& file);

InputError no_equal(const Path& file, const std::string& what);

/// A number, or a list of them between commas.
std::string spell_numbers(const ForeignJson& numbers);

SpelledSettings nnunet_settings(const Path& plans_file);
SpelledSettings monai_settings(const Path& inference_file);

}  // namespace voxsmith
