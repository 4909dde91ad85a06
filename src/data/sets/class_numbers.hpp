#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sets/listing.hpp"

namespace voxsmith {

/// "3", and "3.0" or "3,0" as spreadsheets write it.
std::optional<float> label_number(std::string label);

/// Such as "#N/A" or "#REF!", in any language.
bool is_spreadsheet_error(std::string_view cell);

/// Replaces the names of classes by their places in sorted order, as torchvision numbers them, and
/// returns them in that order: none if the labels are numbers already. Throws LabelError, which
/// names `subject`, unless that gives the model's `classes`.
std::vector<std::string> number_classes(std::vector<ListedFile>& files, int64_t classes,
                                        const std::string& subject);

}  // namespace voxsmith
