#include "report/devices.hpp"

#include <fmt/format.h>

#include <cmath>
#include <span>

#include "base/embedded_file.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/suggest.hpp"
#include "base/toml.hpp"

namespace voxsmith {
std::span<const EmbeddedFile> device_files();
}

namespace voxsmith::report {
namespace {

constexpr int64_t kDeviceFileVersion = 1;
constexpr uintmax_t kMostFileBytes = 1 << 16;
constexpr const char* kRemedy = "See the example in docs/commands.md";

DeviceSheet parse_device(std::string_view toml, const std::string& subject) {
  const toml::table table = parse_toml(toml, subject);
  if (table["version"].value_or(kDeviceFileVersion) != kDeviceFileVersion) {
    throw InputError(subject, "its version is not 1", "Upgrade Voxsmith");
  }
  const auto text = [&](std::string_view key) {
    const std::optional<std::string> value = table[key].value<std::string>();
    if (!value) {
      throw InputError(subject, fmt::format("`{}` is missing or is not text", key), kRemedy);
    }
    return *value;
  };
  const auto positive = [&](std::string_view key) {
    const double value = table[key].value_or(0.0);
    if (!std::isfinite(value) || value <= 0) {
      throw InputError(subject, fmt::format("`{}` is missing or is not above 0", key), kRemedy);
    }
    return value;
  };
  return {.name = text("name"),
          .arithmetic = text("arithmetic"),
          .value_bytes = positive("value_bytes"),
          .peak_gmac_per_s = positive("peak_gmac_per_s"),
          .memory_gb_per_s = positive("memory_gb_per_s"),
          .memory = text("memory"),
          .on_chip = text("on_chip"),
          .source = text("source")};
}

}  // namespace

std::vector<std::string> builtin_device_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : device_files()) {
    names.push_back(Path(file.name).stem().string());
  }
  return names;
}

DeviceSheet load_device(const std::string& name_or_path) {
  for (const EmbeddedFile& file : device_files()) {
    if (Path(file.name).stem() == lower_case(name_or_path)) {
      return parse_device(file.text, name_or_path);
    }
  }
  std::error_code ignored;
  if (!std::filesystem::exists(name_or_path, ignored) && !name_or_path.ends_with(".toml")) {
    throw InputError(name_or_path, "neither a built-in device nor a file",
                     suggest_name(name_or_path, builtin_device_names()));
  }
  return parse_device(read_file(name_or_path, kMostFileBytes), name_or_path);
}

}  // namespace voxsmith::report
