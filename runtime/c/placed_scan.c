/* Reading a scan as the model sees it, from the stored voxels and a tile at a time. */
#include <math.h>
#include <stdlib.h>

#include "scan.h"

/* Along each axis, of the stored voxels and of the new ones. */
static const double kTileSize = 64;

static voxsmith_box moved(voxsmith_box box, const int64_t by[3]) {
  for (int axis = 0; axis < 3; ++axis) {
    box.origin[axis] += by[axis];
  }
  return box;
}

static void find_tile_size(const voxsmith_placement* placement, int64_t size[3]) {
  for (int axis = 0; axis < 3; ++axis) {
    size[axis] = (int64_t)ceil(kTileSize / fmax(placement->samplings[axis].step, 1));
  }
}

/* It frees `values` unless it returns them. */
static float* padded(float* values, voxsmith_box from, voxsmith_box to) {
  if (voxsmith_volume(from.extent) == voxsmith_volume(to.extent)) {
    return values;
  }
  float* result = voxsmith_copy_box(values, from, to);
  free(values);
  return result;
}

static float* read_resampled(const voxsmith_placed_scan* placed, int64_t channel,
                             voxsmith_box box) {
  if (voxsmith_volume(box.extent) == 0) {
    return voxsmith_allocate_box(box, 1);
  }
  voxsmith_resampler resampler;
  float* values = NULL;
  if (voxsmith_make_resampler(placed->placement.samplings, box, &resampler)) {
    values = voxsmith_read_box(&placed->scan, channel,
                               moved(resampler.source, placed->placement.trimmed.origin));
  }
  if (values != NULL && placed->scales_stored) {
    voxsmith_apply_scaling(&placed->channels[channel].scaling, values,
                           voxsmith_volume(resampler.source.extent));
  }
  values = voxsmith_resample(&resampler, values);
  voxsmith_free_resampler(&resampler);
  if (values != NULL && placed->clips_to_range) {
    voxsmith_clip(placed->channels[channel].range, values, voxsmith_volume(box.extent));
  }
  return values;
}

/* A crop's padding is scaled with the voxels, and a window's padding stays zero. */
static float* read_tile(const voxsmith_placed_scan* placed, int64_t channel, voxsmith_box tile) {
  const voxsmith_placement* placement = &placed->placement;
  const voxsmith_box wanted = moved(tile, placement->kept.origin);
  const voxsmith_box kept = voxsmith_common_box(wanted, placement->kept);
  const voxsmith_box filled = voxsmith_common_box(voxsmith_whole_box(placement->resampled), kept);
  float* values = padded(read_resampled(placed, channel, filled), filled, kept);
  if (values != NULL && placed->scales_resampled) {
    voxsmith_apply_scaling(&placed->channels[channel].scaling, values,
                           voxsmith_volume(kept.extent));
  }
  return padded(values, kept, wanted);
}

typedef struct {
  const voxsmith_placed_scan* placed;
  const int64_t* origin;
  const voxsmith_voxels* target;
  voxsmith_box whole; /* Of the target. */
  int64_t tile_size[3];
} reading;

static bool fill_tile(const void* argument, int64_t index) {
  const reading* job = argument;
  const int64_t channel = index % job->target->channels;
  const voxsmith_box tile =
      voxsmith_tile(job->whole, job->tile_size, index / job->target->channels);
  float* values = read_tile(job->placed, channel, moved(tile, job->origin));
  if (values == NULL) {
    return false;
  }
  voxsmith_write_box(values, job->target, channel, tile);
  free(values);
  return true;
}

bool voxsmith_read_placed(const voxsmith_placed_scan* placed, const int64_t origin[3],
                          const voxsmith_voxels* target) {
  reading job = {.placed = placed,
                 .origin = origin,
                 .target = target,
                 .whole = voxsmith_whole_box(target->extent)};
  find_tile_size(&placed->placement, job.tile_size);
  const int64_t count = voxsmith_tile_count(job.whole, job.tile_size) * target->channels;
  return placed->workers.run(placed->workers.context, count, fill_tile, &job);
}

bool voxsmith_visit_placed(const voxsmith_placed_scan* placed, int64_t channel,
                           voxsmith_visit visit, void* state) {
  const voxsmith_box grid = voxsmith_whole_box(placed->placement.kept.extent);
  int64_t tile_size[3];
  find_tile_size(&placed->placement, tile_size);
  for (int64_t index = 0; index < voxsmith_tile_count(grid, tile_size); ++index) {
    const voxsmith_box tile = voxsmith_tile(grid, tile_size, index);
    float* values = read_tile(placed, channel, tile);
    if (values == NULL) {
      return false;
    }
    visit(state, values, tile);
    free(values);
  }
  return true;
}
