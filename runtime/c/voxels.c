/* Boxes of voxels, between arrays of any type and order and plain [D][H][W] floats. */
#include <math.h>
#include <stdlib.h>

#include "scan.h"

voxsmith_box voxsmith_whole_box(const int64_t extent[3]) {
  return (voxsmith_box){.extent = {extent[0], extent[1], extent[2]}};
}

voxsmith_box voxsmith_common_box(voxsmith_box first, voxsmith_box second) {
  voxsmith_box common;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t end = voxsmith_least(first.origin[axis] + first.extent[axis],
                                       second.origin[axis] + second.extent[axis]);
    common.origin[axis] = voxsmith_most(first.origin[axis], second.origin[axis]);
    common.extent[axis] = voxsmith_most(end - common.origin[axis], 0);
  }
  return common;
}

static int64_t tiles_along(voxsmith_box whole, const int64_t size[3], int axis) {
  return (whole.extent[axis] + size[axis] - 1) / size[axis];
}

int64_t voxsmith_tile_count(voxsmith_box whole, const int64_t size[3]) {
  return tiles_along(whole, size, 0) * tiles_along(whole, size, 1) * tiles_along(whole, size, 2);
}

voxsmith_box voxsmith_tile(voxsmith_box whole, const int64_t size[3], int64_t index) {
  voxsmith_box tile;
  for (int axis = 2; axis >= 0; --axis) {
    tile.origin[axis] = whole.origin[axis] + index % tiles_along(whole, size, axis) * size[axis];
    tile.extent[axis] = size[axis];
    index /= tiles_along(whole, size, axis);
  }
  return voxsmith_common_box(tile, whole);
}

float* voxsmith_allocate_box(voxsmith_box box, int64_t channels) {
  // One more, so that an empty box is not taken for a lack of memory.
  const uint64_t bytes = ((uint64_t)(voxsmith_volume(box.extent) * channels) + 1) * sizeof(float);
  return bytes < SIZE_MAX / 2 ? malloc((size_t)bytes) : NULL;
}

float* voxsmith_copy_box(const float* values, voxsmith_box from, voxsmith_box to) {
  float* copy = values != NULL ? voxsmith_allocate_box(to, 1) : NULL;
  if (copy != NULL) {
    const int64_t origin[3] = {to.origin[0] - from.origin[0], to.origin[1] - from.origin[1],
                               to.origin[2] - from.origin[2]};
    voxsmith_cut(values, from.extent, origin, copy, to.extent);
  }
  return copy;
}

/* A line of voxels: where it starts and how it steps, in the array and among the plain floats. */
typedef struct {
  int64_t count;
  int64_t stored;
  int64_t stored_step;
  int64_t plain;
  int64_t plain_step;
} voxel_line;

#define FOR_EACH_TYPE(action) \
  switch (voxels->type) {     \
    case VOXSMITH_FLOAT32:    \
      action(float) break;    \
    case VOXSMITH_UINT8:      \
      action(uint8_t) break;  \
    case VOXSMITH_INT16:      \
      action(int16_t) break;  \
    case VOXSMITH_UINT16:     \
      action(uint16_t) break; \
    case VOXSMITH_INT32:      \
      action(int32_t) break;  \
  }
#define STORED(type) ((type*)voxels->values)[line.stored + index * line.stored_step]
#define PLAIN plain[line.plain + index * line.plain_step]
#define READ(type)                                       \
  for (int64_t index = 0; index < line.count; ++index) { \
    PLAIN = (float)STORED(type);                         \
  }
#define WRITE(type)                                      \
  for (int64_t index = 0; index < line.count; ++index) { \
    STORED(type) = (type)PLAIN;                          \
  }

static void read_line(const voxsmith_voxels* voxels, voxel_line line, float* plain) {
  FOR_EACH_TYPE(READ)
}

static void write_line(const voxsmith_voxels* voxels, voxel_line line, const float* plain) {
  FOR_EACH_TYPE(WRITE)
}

/* Lines run along the array's own fastest axis, since the box fits in the cache and the array does
 * not. One of `target` and `source` is NULL. */
static void move_box(const voxsmith_voxels* voxels, int64_t channel, voxsmith_box box,
                     float* target, const float* source) {
  const int64_t* strides = voxels->strides + 1;
  const int64_t plain_strides[3] = {box.extent[1] * box.extent[2], box.extent[2], 1};
  int64_t start = channel * voxels->strides[0];
  int along = 2;
  for (int axis = 0; axis < 3; ++axis) {
    start += box.origin[axis] * strides[axis];
    along = box.extent[axis] > 1 && llabs(strides[axis]) < llabs(strides[along]) ? axis : along;
  }
  const int outer = along == 0 ? 1 : 0;
  const int inner = along == 2 ? 1 : 2;
  for (int64_t slow = 0; slow < box.extent[outer]; ++slow) {
    for (int64_t fast = 0; fast < box.extent[inner]; ++fast) {
      const voxel_line line = {
          box.extent[along], start + slow * strides[outer] + fast * strides[inner], strides[along],
          slow * plain_strides[outer] + fast * plain_strides[inner], plain_strides[along]};
      if (target != NULL) {
        read_line(voxels, line, target);
      } else {
        write_line(voxels, line, source);
      }
    }
  }
}

float* voxsmith_read_box(const voxsmith_scan* scan, int64_t channel, voxsmith_box box) {
  float* values = voxsmith_allocate_box(box, 1);
  if (values == NULL) {
    return NULL;
  }
  move_box(&scan->voxels, channel, box, values, NULL);
  const int64_t count = voxsmith_volume(box.extent);
  const double slope = scan->slope;
  const double intercept = scan->intercept;
  if (slope != 0 && (slope != 1 || intercept != 0)) {
    for (int64_t index = 0; index < count; ++index) {
      values[index] = (float)(values[index] * slope + intercept);
    }
  }
  // SPM and others mark what lies outside the body with NaN.
  if (scan->voxels.type == VOXSMITH_FLOAT32) {
    for (int64_t index = 0; index < count; ++index) {
      values[index] = isnan(values[index]) ? 0 : values[index];
    }
  }
  return values;
}

void voxsmith_write_box(const float* values, const voxsmith_voxels* target, int64_t channel,
                        voxsmith_box box) {
  move_box(target, channel, box, NULL, values);
}
