#pragma once

#include <map>
#include <vector>

#include "compiler/codegen/listing.hpp"
#include "compiler/estimate/stage_cost.hpp"

namespace voxsmith::compiler {

/// The ring entries of each WeightSlice, packed into the constants once however often they load.
class WeightImage {
 public:
  struct Packed {
    int64_t offset = 0;  ///< Bytes.
    int64_t entries = 0;
  };

  WeightImage(const Listing& listing, std::vector<uint8_t>& constants);
  const Packed& operator[](const WeightSlice& slice) const { return packed_.at(slice); }
  int64_t total_entries() const;

  /// Tells a host step where the parameters that it fills lie.
  void locate_parameters(Listing::HostStep& host_step) const;

 private:
  std::map<WeightSlice, Packed> packed_;
};

/// Decides when each slice enters and leaves the ring: sets each Conv's ring fields, and whether it
/// loads its weights.
void plan_ring(Listing& listing, const WeightImage& image, const Machine& machine);

}  // namespace voxsmith::compiler
