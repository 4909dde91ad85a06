#include "data/sets/placement.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "data/formats/runtime_voxels.hpp"

namespace voxsmith {
namespace {

FloatMap read_whole(const voxsmith_placed_scan& placed) {
  const Shape shape{placed.scan.voxels.channels, std::to_array(placed.placement.kept.extent)};
  FloatMap map{shape, std::vector<float>(shape.elements())};
  const voxsmith_voxels target = voxels_of(map);
  require_allocated(voxsmith_read_placed(&placed, Dims{}.data(), &target));
  return map;
}

}  // namespace

std::optional<int64_t> ScanPlacement::model_index(int axis, int64_t stored_index) const {
  std::array<int64_t, 2> seen{};
  voxsmith_axis_sampling back = voxsmith_way_back(steps.get(), axis, seen.data());
  back.kernel = VOXSMITH_NEAREST_KERNEL;
  return stored_index >= seen[0] && stored_index < seen[1]
             ? std::optional(voxsmith_last_source(&back, stored_index))
             : std::nullopt;
}

ScanView scan_view(const Preprocessing& preprocessing) {
  return {preprocessing.orientation, voxsmith_scan_axes(runtime_settings(preprocessing).get())};
}

PlacedScan place_scan(const FloatMap& scan, const ScanGrid& grid,
                      const Preprocessing& preprocessing, const std::optional<Dims>& window,
                      bool slides, const std::string& subject) {
  voxsmith_placed_scan placed{.scan = runtime_scan(voxels_of(scan), grid.affine),
                              .workers = pool_workers()};
  voxsmith_refusal refusal{};
  const bool good =
      voxsmith_place_scan(runtime_settings(preprocessing).get(), window ? window->data() : nullptr,
                          slides, &placed, &refusal);
  const std::unique_ptr<void, void (*)(void*)> channels(placed.channels, std::free);
  require_allocated(!refusal.lacks_memory);
  if (!good) {
    throw InputError(subject, refusal.cause, refusal.remedy);
  }
  return {read_whole(placed), {grid, std::make_shared<voxsmith_placement>(placed.placement)}};
}

FloatMap placed_labels(const FloatMap& labels, const ScanPlacement& placement) {
  voxsmith_placed_scan placed{runtime_scan(voxels_of(labels)), *placement.steps, pool_workers()};
  for (voxsmith_axis_sampling& sampling : placed.placement.samplings) {
    sampling.kernel = VOXSMITH_NEAREST_KERNEL;
  }
  return read_whole(placed);
}

}  // namespace voxsmith
