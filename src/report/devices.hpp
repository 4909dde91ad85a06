#pragma once

#include <string>
#include <vector>

namespace voxsmith::report {

/// A GPU's or CPU's published figures, to set beside the FPGA's.
struct DeviceSheet {
  std::string name;
  std::string arithmetic;  ///< What the peak is for, such as "FP32".
  double value_bytes = 4;
  double peak_gmac_per_s = 0;
  double memory_gb_per_s = 0;
  std::string memory;   ///< Such as "16 GB GDDR6".
  std::string on_chip;  ///< Its caches.
  std::string source;
};

std::vector<std::string> builtin_device_names();

/// A built-in device by name, or a TOML file by path. Throws InputError.
DeviceSheet load_device(const std::string& name_or_path);

}  // namespace voxsmith::report
