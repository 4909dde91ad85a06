/* Turns the sums that the engine left in scratch into parameter entries in the constants. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* A parameter entry: eight biases, multipliers and negative multipliers, and eight 4-bit shifts. */
static void write_parameters(const voxsmith_channel_scale* scales, uint8_t* line, uint8_t* header) {
  uint32_t shifts = 0;
  for (int channel = 0; channel < ISA_WORD_CHANNELS; ++channel) {
    memcpy(line + 4 * channel, &scales[channel].bias, 4);
    memcpy(line + 32 + 2 * channel, &scales[channel].multiplier, 2);
    memcpy(line + 48 + 2 * channel, &scales[channel].negative_multiplier, 2);
    shifts |= (uint32_t)scales[channel].shift << (4 * channel);
  }
  memcpy(header, &shifts, sizeof shifts);
}

static bool write_entries(const voxsmith_host_step* step, const uint8_t* partials,
                          uint8_t* constants) {
  const int64_t planes = step->line_offsets.count;
  const size_t channels = (size_t)planes * ISA_WORD_CHANNELS;
  int64_t* sums = calloc(2 * channels, sizeof *sums);
  voxsmith_channel_scale* scales = calloc(channels, sizeof *scales);
  const bool allocated = sums != NULL && scales != NULL;
  if (allocated) {
    int64_t* squares = sums + channels;
    for (int64_t index = 0; index < planes * step->partials; ++index) {
      voxsmith_partial_sums partial;
      memcpy(&partial, partials + (size_t)index * sizeof partial, sizeof partial);
      const int64_t first = index / step->partials * ISA_WORD_CHANNELS;
      for (int channel = 0; channel < ISA_WORD_CHANNELS; ++channel) {
        sums[first + channel] += partial.sums[channel];
        squares[first + channel] += partial.squares[channel];
      }
    }
    voxsmith_normalize_scales(&step->normalize, sums, squares, scales);
    for (int64_t plane = 0; plane < planes; ++plane) {
      write_parameters(scales + plane * ISA_WORD_CHANNELS,
                       constants + step->line_offsets.values[plane],
                       constants + step->header_offsets.values[plane]);
    }
  }
  free(sums);
  free(scales);
  return allocated;
}

voxsmith_status voxsmith_take_host_step(voxsmith_inference* inference) {
  const voxsmith_engine* engine = inference->model->engine;
  const voxsmith_host_step* step = &inference->segment->step;
  const int64_t planes = step->line_offsets.count;
  const voxsmith_span constants = inference->regions[REGION_CONSTANTS];
  const voxsmith_span partials =
      voxsmith_part_of(inference->regions[REGION_SCRATCH], step->sums_offset,
                       planes * step->partials * (int64_t)sizeof(voxsmith_partial_sums));
  const voxsmith_status status = voxsmith_invalidate(engine, partials, inference->error);
  if (status != VOXSMITH_OK) {
    return status;
  }
  if (!write_entries(step, partials.memory, constants.memory)) {
    return voxsmith_out_of_memory(inference->error);
  }
  // A header lies before its line.
  int64_t first = constants.bytes;
  int64_t last = 0;
  for (int64_t plane = 0; plane < planes; ++plane) {
    first = voxsmith_least(first, step->header_offsets.values[plane]);
    last = voxsmith_most(last, step->line_offsets.values[plane]);
  }
  return voxsmith_flush(engine, voxsmith_part_of(constants, first, last + ISA_LINE_BYTES - first),
                        inference->error);
}
