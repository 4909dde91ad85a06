#include "data/sets/dataset_json.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "data/formats/text.hpp"
#include "data/sets/foreign_formats.hpp"

namespace voxsmith {
namespace {

void read_labels(const ForeignJson& document, DatasetDescription& description) {
  for (const auto& [key, value] : document.at("labels").items()) {
    if (value.is_string()) {  // The Decathlon has "1": "liver", and nnU-Net "liver": 1.
      description.labels.push_back(text::number<float>(key).value_or(0));
    } else if (value.size() > 1) {
      description.has_regions = true;
    } else if (key != "ignore") {
      description.labels.push_back(value.is_array() ? value.at(0) : value);
    }
  }
  std::ranges::sort(description.labels);
  if (description.has_regions) {
    description.labels = document.at("regions_class_order").get<std::vector<float>>();
    description.labels.insert(description.labels.begin(), 0);
  }
}

}  // namespace

std::optional<DatasetDescription> read_dataset_json(const Path& folder) {
  DatasetDescription description{.file = folder / "dataset.json"};
  try {
    const ForeignJson document = read_foreign_json(description.file);
    for (const ForeignJson& name :
         document.at(document.contains("modality") ? "modality" : "channel_names")) {
      description.modalities.push_back(name);
    }
    read_labels(document, description);
    return description;
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const ForeignJson::exception&) {
    return std::nullopt;
  }
}

}  // namespace voxsmith
