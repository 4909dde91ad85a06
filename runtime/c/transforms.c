/* The steps of preprocessing that move values, for one channel at a time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "resizer.h"

typedef struct {
  int64_t source;
  float fraction; /* Of the next value. */
} resize_tap;

/* Into a new array of the extent `to`, which differs from `from` along that axis alone. */
static float* resize_axis(bool nearest, const float* source, const int64_t from[3], int axis,
                          const int64_t to[3]) {
  const int64_t size = to[axis];
  resize_tap* taps = calloc((size_t)size, sizeof *taps);
  float* resized = taps != NULL ? calloc((size_t)voxsmith_volume(to), sizeof *resized) : NULL;
  if (resized == NULL) {
    free(taps);
    return NULL;
  }
  const int64_t old_size = from[axis];
  for (int64_t index = 0; index < size; ++index) {
    const double centre = (double)((2 * index + 1) * old_size) / (2.0 * (double)size);
    const double at = nearest ? floor(centre) : fmin(fmax(centre - 0.5, 0), (double)(old_size - 1));
    taps[index] = (resize_tap){(int64_t)at, (float)(at - floor(at))};
  }
  const int64_t inner = (axis < 1 ? from[1] : 1) * (axis < 2 ? from[2] : 1);
  const float* end = source + voxsmith_volume(from);
  for (float* target = resized; source < end; source += old_size * inner) {
    for (int64_t index = 0; index < size; ++index) {
      const float fraction = taps[index].fraction;
      const float* low = source + taps[index].source * inner;
      const float* high = fraction > 0 ? low + inner : low;
      for (int64_t offset = 0; offset < inner; ++offset) {
        *target++ = low[offset] * (1 - fraction) + high[offset] * fraction;
      }
    }
  }
  free(taps);
  return resized;
}

/* As torch.nn.functional.interpolate without align_corners: "trilinear" or "nearest-exact". The
 * two extents differ. The caller frees the result, which is NULL when out of memory. */
static float* resize(bool nearest, const float* source, const int64_t from[3],
                     const int64_t to[3]) {
  int64_t extent[3] = {from[0], from[1], from[2]};
  float* resized = NULL;
  // Shrinking first keeps every step within the larger of the two sizes.
  for (int step = 0; source != NULL && step < 6; ++step) {
    const int axis = step % 3;
    if (step < 3 ? to[axis] < extent[axis] : to[axis] > extent[axis]) {
      const int64_t before[3] = {extent[0], extent[1], extent[2]};
      extent[axis] = to[axis];
      float* next = resize_axis(nearest, source, before, axis, extent);
      free(resized);
      source = resized = next;
    }
  }
  return resized;
}

void voxsmith_cut(const void* source, const int64_t whole[3], const int64_t origin[3], void* target,
                  const int64_t box[3]) {
  const size_t bytes = 4;
  memset(target, 0, (size_t)voxsmith_volume(box) * bytes);
  int64_t first[3];
  int64_t end[3];
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = origin[axis] < 0 ? -origin[axis] : 0;
    end[axis] = whole[axis] - origin[axis] < box[axis] ? whole[axis] - origin[axis] : box[axis];
  }
  for (int64_t d = first[0]; d < end[0] && first[2] < end[2]; ++d) {
    for (int64_t h = first[1]; h < end[1]; ++h) {
      const int64_t from = ((d + origin[0]) * whole[1] + h + origin[1]) * whole[2] + origin[2];
      const int64_t to = (d * box[1] + h) * box[2];
      memcpy((char*)target + (size_t)(to + first[2]) * bytes,
             (const char*)source + (size_t)(from + first[2]) * bytes,
             (size_t)(end[2] - first[2]) * bytes);
    }
  }
}

static void cut_centre(const voxsmith_settings* settings, const float* source,
                       const int64_t whole[3], float* target, const int64_t box[3]) {
  int64_t origin[3];
  for (int axis = 0; axis < 3; ++axis) {
    origin[axis] = voxsmith_crop_start(settings, axis, whole[axis] - box[axis]);
  }
  voxsmith_cut(source, whole, origin, target, box);
}

/* Resizes and crops the height and the width, and only crops the depth. */
static bool fit_frames(const voxsmith_settings* settings, const float* source,
                       const int64_t stored[3], float* target, const int64_t extent[3]) {
  voxsmith_resizer resizer;
  const bool good = voxsmith_make_resizer(&resizer, settings, 1, stored, extent);
  const int64_t start = voxsmith_crop_start(settings, 0, stored[0] - extent[0]);
  memset(target, 0, (size_t)voxsmith_volume(extent) * sizeof *target);
  for (int64_t d = start < 0 ? -start : 0; good && d < extent[0] && start + d < stored[0]; ++d) {
    const voxsmith_pixels frame = {.kind = PIXELS_FLOAT32,
                                   .top_left = source + (start + d) * stored[1] * stored[2],
                                   .row_step = stored[2] * (int64_t)sizeof *source,
                                   .column_step = sizeof *source};
    voxsmith_resize_frame(&resizer, &frame, target + d * extent[1] * extent[2]);
  }
  voxsmith_free_resizer(&resizer);
  return good;
}

void voxsmith_resized_extent(const voxsmith_settings* settings, const int64_t stored[3],
                             int64_t resized[3]) {
  const size_t count = settings->resize_count;
  const int64_t shorter = stored[1] < stored[2] ? stored[1] : stored[2];
  for (size_t axis = 0; axis < 3; ++axis) {
    if (count == 1) {
      resized[axis] = axis == 0 ? stored[0] : stored[axis] * settings->resize[0] / shorter;
    } else {
      resized[axis] = axis + count < 3 ? stored[axis] : settings->resize[axis + count - 3];
    }
  }
}

bool voxsmith_fit(const voxsmith_settings* settings, bool is_mask, const float* source,
                  const int64_t stored[3], float* target, const int64_t extent[3]) {
  int64_t size[3];
  voxsmith_resized_extent(settings, stored, size);
  if (memcmp(size, stored, sizeof size) == 0) {
    cut_centre(settings, source, stored, target, extent);
    return true;
  }
  if (!is_mask && size[0] == stored[0]) {
    return fit_frames(settings, source, stored, target, extent);
  }
  // Only frames are antialiased, so then this resizes the depth alone.
  const bool antialias = !is_mask && voxsmith_antialiases(settings, extent);
  const int64_t to[3] = {size[0], antialias ? stored[1] : size[1], antialias ? stored[2] : size[2]};
  float* resized = resize(is_mask, source, stored, to);
  bool good = resized != NULL;
  if (good && antialias) {
    good = fit_frames(settings, resized, to, target, extent);
  } else if (good) {
    cut_centre(settings, resized, to, target, extent);
  }
  free(resized);
  return good;
}
