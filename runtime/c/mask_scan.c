/* A whole scan through the engine, with two windows on their way at a time. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "scan.h"

typedef struct {
  voxsmith_model* model;
  voxsmith_placed_scan placed;
  voxsmith_blender* blender;
  float* window; /* The model's input. */
  float* plane;  /* Of its first output, as [C][H][W]. */
  voxsmith_scan_counts counts;
} scan_run;

static bool run_and_poll(void* context, int64_t count, voxsmith_job job, const void* argument) {
  for (int64_t index = 0; index < count; ++index) {
    if (!job(argument, index)) {
      return false;
    }
    voxsmith_poll(context);
  }
  return true;
}

int32_t voxsmith_largest_label(const voxsmith_model* model) {
  const voxsmith_channel_values labels = model->settings.labels;
  const int64_t channels = model->program.outputs[0].layout.channels;
  int64_t largest = labels.count > 0 ? 0 : voxsmith_class_count(&model->settings, channels) - 1;
  for (size_t index = 0; index < labels.count; ++index) {
    largest = voxsmith_most(largest, (int64_t)labels.values[index]);
  }
  return (int32_t)largest;
}

static bool is_possible(const voxsmith_voxels* voxels) {
  const int64_t dims[] = {voxels->channels, voxels->extent[0], voxels->extent[1],
                          voxels->extent[2]};
  return voxels->values != NULL && (unsigned)voxels->type <= VOXSMITH_INT32 &&
         voxsmith_is_possible_size((voxsmith_integers){4, dims});
}

static bool holds_label(voxsmith_type type, int32_t label) {
  return label <= (type == VOXSMITH_UINT8    ? UINT8_MAX
                   : type == VOXSMITH_INT16  ? INT16_MAX
                   : type == VOXSMITH_UINT16 ? UINT16_MAX
                                             : INT32_MAX);
}

static bool check_model(const voxsmith_model* model, voxsmith_refusal* refusal) {
  const voxsmith_layout* input = &model->program.inputs[0].layout;
  const voxsmith_layout* output = &model->program.outputs[0].layout;
  if (model->program.input_count > 1 || voxsmith_volume(input->extent) == 1 ||
      memcmp(input->extent, output->extent, sizeof input->extent) != 0) {
    return voxsmith_refuse(refusal, "Run it on samples instead",
                           "a mask needs a model of one input, with an output for each voxel");
  }
  if (voxsmith_class_count(&model->settings, output->channels) > output->channels &&
      model->settings.threshold.count == 0) {
    return voxsmith_refuse(refusal, "Compile the model again",
                           "the bundle does not say above what its output marks a voxel");
  }
  return true;
}

static bool check_arrays(const voxsmith_model* model, const voxsmith_voxels* scan,
                         const voxsmith_voxels* mask, voxsmith_refusal* refusal) {
  const int64_t channels = model->program.inputs[0].layout.channels;
  if (!is_possible(scan)) {
    return voxsmith_refuse(refusal, "Give a scan of a voxsmith_type",
                           "the scan is empty, of no known type, or past the limit of %d values",
                           VOXSMITH_MOST_ELEMENTS);
  }
  if (scan->channels != channels) {
    return voxsmith_refuse(refusal, "Give a channel for each modality, in the model's order",
                           "wrong shape: the scan has %.0f channel(s), and the model takes %.0f",
                           (double)scan->channels, (double)channels);
  }
  const int32_t largest = voxsmith_largest_label(model);
  return (is_possible(mask) && mask->channels == 1 && holds_label(mask->type, largest) &&
          memcmp(mask->extent, scan->extent, sizeof scan->extent) == 0) ||
         voxsmith_refuse(refusal, "Give one channel of the scan's extent",
                         "the mask does not suit the scan, or cannot hold the label %d",
                         (int)largest);
}

/* Everything up to the first window. */
static bool begin(scan_run* run, const voxsmith_scan* scan, const voxsmith_voxels* mask,
                  size_t most_blending_bytes, voxsmith_refusal* refusal) {
  const voxsmith_settings* settings = &run->model->settings;
  const voxsmith_placed_port* input = &run->model->program.inputs[0];
  const int64_t* window = input->layout.extent;
  const voxsmith_turn turn =
      voxsmith_find_turn(scan, settings->orientation, voxsmith_scan_axes(settings));
  run->placed.scan = voxsmith_turn_scan(&turn, scan);
  run->placed.workers = (voxsmith_workers){run->model, run_and_poll};
  if (!voxsmith_place_scan(settings, window, true, &run->placed, refusal)) {
    return false;
  }
  const voxsmith_blending job = {.settings = settings,
                                 .placement = run->placed.placement,
                                 .window = {window[0], window[1], window[2]},
                                 .channels = run->model->program.outputs[0].layout.channels,
                                 .content = VOXSMITH_LABELS,
                                 .result = voxsmith_turn_voxels(&turn, mask),
                                 .most_bytes = most_blending_bytes,
                                 .workers = run->placed.workers};
  if (!voxsmith_make_blender(&job, &run->blender, refusal)) {
    return false;
  }
  run->counts.blending_bytes = voxsmith_blending_bytes(run->blender);
  run->window = calloc(input->visible.elements, sizeof(float));
  run->plane = calloc((size_t)(job.channels * window[1] * window[2]), sizeof(float));
  return (run->window != NULL && run->plane != NULL) || voxsmith_refuse_for_memory(refusal);
}

static voxsmith_status submit_window(scan_run* run, int64_t number) {
  const voxsmith_layout* layout = &run->model->program.inputs[0].layout;
  voxsmith_voxels target = {
      .values = run->window, .type = VOXSMITH_FLOAT32, .channels = layout->channels};
  memcpy(target.extent, layout->extent, sizeof target.extent);
  memcpy(target.strides, layout->strides, sizeof target.strides);
  const voxsmith_box box = voxsmith_blended_window(run->blender, number);
  return voxsmith_read_placed(&run->placed, box.origin, &target)
             ? voxsmith_submit(run->model, (const float*[]){run->window})
             : voxsmith_out_of_memory(run->model->engine->error);
}

/* A plane at a time, since a whole window of many classes is large as floats. */
static voxsmith_status blend_window(scan_run* run, int64_t number) {
  voxsmith_model* model = run->model;
  const voxsmith_placed_port* port = &model->program.outputs[0];
  const int64_t* window = port->layout.extent;
  const int64_t area = window[1] * window[2];
  const voxsmith_layout plane = {
      port->layout.channels, {1, window[1], window[2]}, {area, area, window[2], 1}};
  // The best channel is that of the largest logit, but a region needs its probability.
  const bool needs_softmax =
      port->softmax && voxsmith_class_count(&model->settings, plane.channels) > plane.channels;
  const int8_t* steps = NULL;
  voxsmith_status status = voxsmith_wait_for_outputs(model, &steps);
  ++run->counts.windows;
  run->counts.cycles += model->counters[COUNTER_CYCLES];
  for (int64_t d = 0; status == VOXSMITH_OK && d < window[0]; ++d) {
    voxsmith_finish_output(model->engine, port, steps + d * area, &plane, run->plane);
    if (needs_softmax) {
      voxsmith_softmax(&plane, run->plane);
    }
    if (!voxsmith_blend(run->blender, number, d, 1, run->plane)) {
      status = voxsmith_out_of_memory(model->engine->error);
    }
  }
  return status;
}

static voxsmith_status run_windows(scan_run* run) {
  const int64_t count = voxsmith_blended_windows(run->blender);
  voxsmith_status status = VOXSMITH_OK;
  int64_t depth = SAMPLES_PER_MODEL;
  for (int64_t blended = 0, submitted = 0; status == VOXSMITH_OK && blended < count;) {
    if (submitted < voxsmith_least(blended + depth, count)) {
      status = submit_window(run, submitted);
      if (status == VOXSMITH_NO_MEMORY && submitted > blended) {
        depth = 1;  // There is no room for a second window, so they take turns.
        status = VOXSMITH_OK;
      } else {
        ++submitted;
      }
    } else {
      status = blend_window(run, blended++);
    }
  }
  return status;
}

voxsmith_status voxsmith_mask_scan(voxsmith_model* model, const voxsmith_scan* scan,
                                   const voxsmith_voxels* mask, size_t most_blending_bytes,
                                   voxsmith_scan_counts* counts) {
  scan_run run = {.model = model};
  voxsmith_refusal refusal;
  voxsmith_status status = voxsmith_require_idle(model);
  if (status != VOXSMITH_OK) {
    return status;
  }
  if (check_model(model, &refusal) && check_arrays(model, &scan->voxels, mask, &refusal) &&
      begin(&run, scan, mask, most_blending_bytes, &refusal)) {
    status = run_windows(&run);
    if (model->submitted > 0) {
      voxsmith_cancel(model);
    }
  } else {
    status = voxsmith_fail(model->engine->error,
                           refusal.lacks_memory ? VOXSMITH_NO_MEMORY : VOXSMITH_BAD_INPUT,
                           "%s: %s. %s.", model->folder, refusal.cause, refusal.remedy);
  }
  if (counts != NULL) {
    *counts = run.counts;
  }
  voxsmith_free_blender(run.blender);
  free(run.placed.channels);
  free(run.window);
  free(run.plane);
  return status;
}
