/* The arithmetic and reordering around the engine. They give the same bits as `voxsmith run`. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* Where the user's layout has the start of a row; rows count through C, D and H. */
static int64_t user_row(const model_port* port, int64_t row) {
  const int64_t slice = row / port->extent[1];
  return slice / port->extent[0] * port->strides[0] + slice % port->extent[0] * port->strides[1] +
         row % port->extent[1] * port->strides[2];
}

static int8_t floor_to_int8(float value) {
  const float clamped = value > 127 ? 127 : value >= -128 ? value : -128;
  const int truncated = (int)clamped;
  return (int8_t)((float)truncated > clamped ? truncated - 1 : truncated);
}

bool voxsmith_quantize(const model_port* port, const float* values) {
  const int64_t rows = port->extent[0] * port->extent[1];
  int8_t* target = port->quantized;
  bool finite = true;
  for (int64_t row = 0; row < port->channels * rows; ++row) {
    const float gain = (float)port->gain.values[row / rows];
    const float offset = (float)port->offset.values[row / rows];
    const float* source = values + user_row(port, row);
    for (int64_t w = 0; w < port->extent[2]; ++w) {
      const float value = source[w * port->strides[3]];
      finite = finite && isfinite(value);
      *target++ = floor_to_int8(value * gain + offset + 0.5F);
    }
  }
  return finite;
}

static void softmax(float* values, int64_t count, int64_t step) {
  float largest = values[0];
  for (int64_t index = 1; index < count; ++index) {
    largest = fmaxf(largest, values[index * step]);
  }
  float total = 0;
  for (int64_t index = 0; index < count; ++index) {
    values[index * step] = expf(values[index * step] - largest);
    total += values[index * step];
  }
  for (int64_t index = 0; index < count; ++index) {
    values[index * step] /= total;
  }
}

void voxsmith_dequantize(const model_port* port, float* values) {
  const int64_t rows = port->extent[0] * port->extent[1];
  const int8_t* source = port->quantized;
  for (int64_t row = 0; row < port->channels * rows; ++row) {
    float* target = values + user_row(port, row);
    const float gain = port->gain.count > 0 ? (float)port->gain.values[row / rows] : 1;
    const float offset = port->gain.count > 0 ? (float)port->offset.values[row / rows] : 0;
    for (int64_t w = 0; w < port->extent[2]; ++w) {
      const float value = (float)(*source++ - (int)port->zero_point) * (float)port->scale;
      target[w * port->strides[3]] = value * gain + offset;
    }
  }
  for (int64_t row = 0; port->softmax && row < rows; ++row) {
    for (int64_t w = 0; w < port->extent[2]; ++w) {
      softmax(values + user_row(port, row) + w * port->strides[3], port->channels,
              port->strides[0]);
    }
  }
}

/* Copies each value that a slot holds, from the tensor to the region or back. */
static void copy_slot(const model_port* port, int64_t slot, uint8_t* packed,
                      const uint8_t* placed) {
  const int64_t channel = port->slots[4 * slot];
  const int64_t* shift = &port->slots[4 * slot + 1];
  const int64_t* size = port->extent;
  const int64_t* grid = port->placed_extent;
  const int64_t* stride = port->placed_stride;
  const int64_t start =
      port->placed_offset + slot / WORD_BYTES * volume(grid) * WORD_BYTES + slot % WORD_BYTES;
  for (int64_t row = 0; channel >= 0 && row < grid[0] * grid[1]; ++row) {
    const int64_t d = row / grid[1] * stride[0] + shift[0];
    const int64_t h = row % grid[1] * stride[1] + shift[1];
    if (d < 0 || d >= size[0] || h < 0 || h >= size[1]) {
      continue;
    }
    int8_t* values = port->quantized + ((channel * size[0] + d) * size[1] + h) * size[2];
    int64_t at = start + row * grid[2] * WORD_BYTES;
    for (int64_t x = 0, w = shift[2]; x < grid[2] && w < size[2]; ++x, w += stride[2]) {
      if (w >= 0 && packed != NULL) {
        packed[at] = (uint8_t)values[w];
      } else if (w >= 0) {
        values[w] = (int8_t)placed[at];
      }
      at += WORD_BYTES;
    }
  }
}

void voxsmith_pack(const model_port* port, uint8_t* region) {
  memset(region + port->placed_offset, (uint8_t)port->zero_point,
         (size_t)(volume(port->placed_extent) * port->slot_count));
  for (int64_t slot = 0; slot < port->slot_count; ++slot) {
    copy_slot(port, slot, region, NULL);
  }
}

void voxsmith_unpack(const model_port* port, const uint8_t* region) {
  for (int64_t slot = 0; slot < port->slot_count; ++slot) {
    copy_slot(port, slot, NULL, region);
  }
}

/* A parameter entry: eight biases, multipliers and negative multipliers, and eight 4-bit shifts. */
static void write_parameters(const voxsmith_channel_scale* scales, uint8_t* line, uint8_t* header) {
  uint32_t shifts = 0;
  for (int channel = 0; channel < 8; ++channel) {
    memcpy(line + 4 * channel, &scales[channel].bias, 4);
    memcpy(line + 32 + 2 * channel, &scales[channel].multiplier, 2);
    memcpy(line + 48 + 2 * channel, &scales[channel].negative_multiplier, 2);
    shifts |= (uint32_t)scales[channel].shift << (4 * channel);
  }
  memcpy(header, &shifts, sizeof shifts);
}

bool voxsmith_run_host_step(const host_step* step, const uint8_t* scratch, uint8_t* constants) {
  const int64_t planes = step->line_offsets.count;
  int64_t* sums = calloc((size_t)planes * 16, sizeof *sums);
  voxsmith_channel_scale* scales = calloc((size_t)planes * 8, sizeof *scales);
  const bool allocated = sums != NULL && scales != NULL;
  if (allocated) {
    int64_t* squares = sums + planes * 8;
    for (int64_t part = 0; part < planes * step->partials; ++part) {
      int64_t values[2][8];
      memcpy(values, scratch + step->sums_offset + part * (int64_t)sizeof values, sizeof values);
      const int64_t first = part / step->partials * 8;
      for (int channel = 0; channel < 8; ++channel) {
        sums[first + channel] += values[0][channel];
        squares[first + channel] += values[1][channel];
      }
    }
    voxsmith_normalize_scales(&step->normalize, sums, squares, scales);
    for (int64_t plane = 0; plane < planes; ++plane) {
      write_parameters(scales + plane * 8, constants + step->line_offsets.values[plane],
                       constants + step->header_offsets.values[plane]);
    }
  }
  free(sums);
  free(scales);
  return allocated;
}
