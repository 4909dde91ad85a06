/* From a stored sample to a model's input. It goes a channel at a time, to need little memory. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "resizer.h"

static const int64_t kMostColours = 4;

static float value_at(const voxsmith_sample* sample, int64_t index) {
  switch (sample->type) {
    case VOXSMITH_UINT8:
      return ((const uint8_t*)sample->values)[index];
    case VOXSMITH_INT16:
      return ((const int16_t*)sample->values)[index];
    default:
      return ((const float*)sample->values)[index];
  }
}

/* A stored sample, and which of its frames the input takes. */
typedef struct {
  const voxsmith_sample* sample;
  const voxsmith_settings* settings;
  voxsmith_layout layout;
  int64_t longest_clip; /* 0 if it takes all of the depth. */
  int64_t extent[3];    /* Of what it takes. */
} source_clip;

static int64_t stored_frame(const source_clip* clip, int64_t index) {
  return clip->longest_clip == 0 ? index
                                 : voxsmith_pick_frame(clip->settings, clip->layout.extent[0],
                                                       clip->longest_clip, clip->extent[0], index);
}

/* Each of the two is false when the processor is out of memory. */
static bool fit_volume(voxsmith_engine* engine, const source_clip* clip, int64_t channel,
                       const int64_t extent[3], float* fitted) {
  const voxsmith_layout* layout = &clip->layout;
  float* volume = calloc((size_t)voxsmith_volume(clip->extent), sizeof *volume);
  float* next = volume;
  for (int64_t d = 0; volume != NULL && d < clip->extent[0]; ++d) {
    for (int64_t h = 0; h < layout->extent[1]; ++h) {
      const int64_t row = voxsmith_row_start(layout, channel, stored_frame(clip, d), h);
      for (int64_t w = 0; w < layout->extent[2]; ++w) {
        *next++ = value_at(clip->sample, row + w * layout->strides[3]);
      }
      voxsmith_keep_going(engine, layout->extent[2]);
    }
  }
  const bool good =
      volume != NULL && voxsmith_fit(clip->settings, false, volume, clip->extent, fitted, extent);
  free(volume);
  return good;
}

/* Where the depth is neither resized nor cropped, no copy of the sample is needed. */
static bool fit_frames(voxsmith_engine* engine, const source_clip* clip, int64_t channel,
                       const int64_t extent[3], float* fitted) {
  static const struct {
    voxsmith_pixel_kind kind;
    int64_t bytes;
  } kTypes[] = {[VOXSMITH_FLOAT32] = {PIXELS_FLOAT32, 4},
                [VOXSMITH_UINT8] = {PIXELS_UINT8, 1},
                [VOXSMITH_INT16] = {PIXELS_INT16, 2}};
  const int64_t bytes = kTypes[clip->sample->type].bytes;
  voxsmith_resizer resizer;
  const bool good = voxsmith_make_resizer(&resizer, clip->settings, 1, clip->extent, extent);
  for (int64_t d = 0; good && d < extent[0]; ++d) {
    const int64_t start = voxsmith_row_start(&clip->layout, channel, stored_frame(clip, d), 0);
    const voxsmith_pixels frame = {.kind = kTypes[clip->sample->type].kind,
                                   .top_left = (const char*)clip->sample->values + start * bytes,
                                   .row_step = clip->layout.strides[2] * bytes,
                                   .column_step = clip->layout.strides[3] * bytes};
    voxsmith_resize_frame(&resizer, &frame, fitted + d * extent[1] * extent[2]);
    voxsmith_keep_going(engine, voxsmith_resizer_reads(&resizer));
  }
  voxsmith_free_resizer(&resizer);
  return good;
}

static void scatter(const float* source, const voxsmith_layout* layout, int64_t channel,
                    float* values) {
  for (int64_t d = 0; d < layout->extent[0]; ++d) {
    for (int64_t h = 0; h < layout->extent[1]; ++h) {
      float* row = values + voxsmith_row_start(layout, channel, d, h);
      for (int64_t w = 0; w < layout->extent[2]; ++w) {
        row[w * layout->strides[3]] = *source++;
      }
    }
  }
}

bool voxsmith_takes_pictures(const voxsmith_model* model, int input) {
  const voxsmith_placed_port* port = &model->program.inputs[input];
  return voxsmith_is_picture(&model->settings, port->visible.name,
                             (size_t)voxsmith_input_count(model), port->layout.extent);
}

/* Whether every input and output has the same positions. */
static bool slides(const voxsmith_program* program) {
  const int64_t* window = program->inputs[0].layout.extent;
  bool same = true;
  for (int index = 0; index < program->input_count + program->output_count; ++index) {
    const voxsmith_placed_port* port = index < program->input_count
                                           ? &program->inputs[index]
                                           : &program->outputs[index - program->input_count];
    same = same && memcmp(port->layout.extent, window, 3 * sizeof *window) == 0;
  }
  return same;
}

int64_t voxsmith_longest_clip(const voxsmith_model* model) {
  int64_t longest = 0;
  for (int input = 0; input < voxsmith_input_count(model); ++input) {
    const int64_t frames =
        voxsmith_clip_frames(&model->settings, model->program.inputs[input].layout.extent[0]);
    longest = voxsmith_takes_pictures(model, input) && frames > longest ? frames : longest;
  }
  return longest;
}

/* Completes the clip. False unless the settings turn its sample into the port's shape. */
static bool find_layout(const voxsmith_placed_port* port, source_clip* clip) {
  const voxsmith_settings* settings = clip->settings;
  const voxsmith_integers dims = {clip->sample->rank, clip->sample->dims};
  const voxsmith_integers port_dims = {port->visible.rank, port->visible.dims};
  if (!voxsmith_is_possible_size(dims) ||
      !voxsmith_layout_for_port(dims, settings->axes, port_dims, &port->layout, &clip->layout)) {
    return false;
  }
  memcpy(clip->extent, clip->layout.extent, sizeof clip->extent);
  if (clip->longest_clip > 0) {
    clip->extent[0] = voxsmith_clip_frames(settings, port->layout.extent[0]);
  }
  int64_t size[3];
  voxsmith_resized_extent(settings, clip->extent, size);
  // Such as OpenCV's frames, whose colours would be stretched into a picture's width.
  const bool colours_for_width =
      clip->extent[2] <= kMostColours && port->layout.extent[2] > 2 * kMostColours;
  return clip->layout.channels == port->layout.channels && !colours_for_width &&
         voxsmith_is_possible_size((voxsmith_integers){3, size}) &&
         (settings->crop || memcmp(size, port->layout.extent, sizeof size) == 0);
}

enum { SHAPE_BYTES = 128 };

static const char* spell(int rank, const int64_t* dims, char text[SHAPE_BYTES]) {
  text[0] = '\0';
  for (int axis = 0; axis < rank; ++axis) {
    const size_t used = strlen(text);
    snprintf(text + used, SHAPE_BYTES - used, "%s%" PRId64, axis > 0 ? ", " : "", dims[axis]);
  }
  return text;
}

voxsmith_status voxsmith_check_settings(const voxsmith_model* model, int input) {
  const voxsmith_placed_port* port = &model->program.inputs[input];
  const voxsmith_settings* settings = &model->settings;
  return voxsmith_suits_channels(settings, port->layout.channels)
             ? VOXSMITH_OK
             : voxsmith_fail(model->engine->error, VOXSMITH_BAD_BUNDLE,
                             "%s: its mean or deviation does not suit the channels of '%s'. "
                             "Compile the model again.",
                             model->folder, port->visible.name);
}

static voxsmith_status find_clip(const voxsmith_model* model, int input,
                                 const voxsmith_sample* sample, source_clip* clip) {
  static const voxsmith_settings kAsStored = {.scale = 1};
  char* error = model->engine->error;
  *clip = (source_clip){.sample = sample, .settings = &kAsStored};
  if (voxsmith_input(model, input) == NULL || (unsigned)sample->type > VOXSMITH_INT16) {
    return voxsmith_fail(error, VOXSMITH_BAD_INPUT,
                         "%s: it has no input %d, or the sample's type is not one for samples.",
                         model->folder, input);
  }
  const bool is_picture = voxsmith_takes_pictures(model, input);
  if (is_picture) {
    clip->settings = &model->settings;
    const bool picks = voxsmith_picks_frames(clip->settings, slides(&model->program));
    clip->longest_clip = picks ? voxsmith_longest_clip(model) : 0;
  }
  const voxsmith_placed_port* port = &model->program.inputs[input];
  // A model with state would miss the frames that are not picked.
  if (!find_layout(port, clip) ||
      (model->state_count > 0 && clip->layout.extent[0] != port->layout.extent[0])) {
    char shapes[2][SHAPE_BYTES];
    return voxsmith_fail(error, VOXSMITH_BAD_INPUT,
                         "wrong shape: a sample is (%s), and the input '%s' takes (%s). Store "
                         "samples in that shape, or compile with --axes, --resize or --crop.",
                         spell(sample->rank, sample->dims, shapes[0]), port->visible.name,
                         spell(port->visible.rank, port->visible.dims, shapes[1]));
  }
  return is_picture ? voxsmith_check_settings(model, input) : VOXSMITH_OK;
}

voxsmith_status voxsmith_check_sample(voxsmith_model* model, int input,
                                      const voxsmith_sample* sample) {
  source_clip clip;
  return find_clip(model, input, sample, &clip);
}

voxsmith_status voxsmith_prepare(voxsmith_model* model, int input, const voxsmith_sample* sample,
                                 float* prepared) {
  source_clip clip;
  const voxsmith_status status = find_clip(model, input, sample, &clip);
  if (status != VOXSMITH_OK) {
    return status;
  }
  voxsmith_engine* engine = model->engine;
  const voxsmith_layout* wanted = &model->program.inputs[input].layout;
  const int64_t positions = voxsmith_volume(wanted->extent);
  const int64_t depth = clip.extent[0];
  const bool by_frame =
      depth == wanted->extent[0] && depth == voxsmith_clip_frames(clip.settings, depth);
  float* fitted = calloc((size_t)positions, sizeof *fitted);
  bool good = fitted != NULL;
  for (int64_t channel = 0; good && channel < wanted->channels; ++channel) {
    good = (by_frame ? fit_frames : fit_volume)(engine, &clip, channel, wanted->extent, fitted);
    voxsmith_scale_channel(clip.settings, channel, fitted, positions);
    scatter(fitted, wanted, channel, prepared);
    voxsmith_keep_going(engine, positions);
  }
  free(fitted);
  return good ? VOXSMITH_OK : voxsmith_out_of_memory(engine->error);
}
