/* Keeps a stream's packed frames, and takes its windows through the engine. One window runs, and
 * the newest complete one waits. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "frame_packer.h"
#include "voxsmith_stream.h"

struct voxsmith_stream {
  voxsmith_model* model;
  voxsmith_stream_options options;
  voxsmith_pixels pixels; /* But for its pointers. */
  size_t least_bytes;     /* Of a pushed frame. */
  voxsmith_cutter cutter;
  double origin; /* The first frame's time, from which `times` count. */
  bool is_finished;
  voxsmith_stream_counts counts;
  /* The frames that a window may yet need. Past those, `held` has buffers that are free again. */
  voxsmith_frame_range frames;
  int64_t capacity;
  double* times;
  uint8_t** held; /* Each is a voxsmith_packed_frame for each input, one after the other. */
  size_t held_bytes;
  const voxsmith_packed_frame** picked;
  voxsmith_window running;
  voxsmith_window waiting;
  uint8_t* waiting_input;
  const int8_t* waiting_blank_answer;
  voxsmith_frame_packer packers[]; /* One for each input. */
};

static char* error_of(const voxsmith_stream* stream) {
  return stream->model->engine->error;
}

static voxsmith_status describe_frames(voxsmith_stream* stream) {
  static const struct {
    voxsmith_pixel_kind kind;
    int64_t pixel_bytes;
  } kFormats[] = {[VOXSMITH_RGB] = {PIXELS_RGB, 3},
                  [VOXSMITH_BGR] = {PIXELS_BGR, 3},
                  [VOXSMITH_NV12] = {PIXELS_NV12, 1},
                  [VOXSMITH_YUYV] = {PIXELS_YUYV, 2},
                  [VOXSMITH_GREY] = {PIXELS_UINT8, 1}};
  const voxsmith_stream_options* options = &stream->options;
  if ((unsigned)options->format > VOXSMITH_GREY) {
    return voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                         "the stream's format is not a voxsmith_pixel_format.");
  }
  const bool is_nv12 = options->format == VOXSMITH_NV12;
  const int64_t width = options->width;
  const int64_t height = options->height;
  const int64_t used_bytes = width * kFormats[options->format].pixel_bytes;
  const int64_t row_bytes = options->row_bytes != 0 ? options->row_bytes : used_bytes;
  if (width != clamp(width, 1, VOXSMITH_LONGEST_SIDE) ||
      height != clamp(height, 1, VOXSMITH_LONGEST_SIDE) ||
      row_bytes != clamp(row_bytes, used_bytes, 4 * VOXSMITH_LONGEST_SIDE) ||
      (is_nv12 && height % 2 != 0) ||
      ((is_nv12 || options->format == VOXSMITH_YUYV) && width % 2 != 0)) {
    return voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                         "frames cannot be %dx%d with rows of %" PRId64
                         " bytes. Give sides of 1 to %d, even ones for NV12 and YUYV, and rows "
                         "that hold their pixels.",
                         options->width, options->height, row_bytes, VOXSMITH_LONGEST_SIDE);
  }
  stream->pixels = (voxsmith_pixels){.kind = kFormats[options->format].kind,
                                     .row_step = row_bytes,
                                     .column_step = kFormats[options->format].pixel_bytes,
                                     .bt709 = options->bt709,
                                     .full_range = options->full_range};
  stream->least_bytes =
      (size_t)(((is_nv12 ? height * 3 / 2 : height) - 1) * row_bytes + used_bytes);
  return VOXSMITH_OK;
}

static bool is_duration(double seconds) {
  return seconds >= 0 && isfinite((float)seconds);
}

static voxsmith_status choose_windows(voxsmith_stream* stream) {
  const voxsmith_stream_options* options = &stream->options;
  voxsmith_settings settings = stream->model->settings;
  if (!is_duration(options->stride_seconds) || !is_duration(options->clip_seconds)) {
    return voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                         "a stream's stride and clip length are seconds above 0, or 0 for the "
                         "bundle's.");
  }
  settings.stride = options->stride_seconds > 0 ? (float)options->stride_seconds : settings.stride;
  settings.clip_seconds =
      options->clip_seconds > 0 ? (float)options->clip_seconds : settings.clip_seconds;
  const bool has_state = stream->model->state_count > 0;
  if (has_state && settings.stride > 0) {
    return voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                         "%s: a model with state sees each frame once, so it takes no stride.",
                         stream->model->folder);
  }
  stream->cutter = voxsmith_cutter_for(&settings, voxsmith_longest_clip(stream->model), has_state);
  if (stream->cutter.span == 0 && stream->cutter.length == 0) {
    return voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                         "%s: it is not known how long the model's clips are. Give clip_seconds, "
                         "or compile with --clip-seconds or --frame-step.",
                         stream->model->folder);
  }
  return VOXSMITH_OK;
}

/* Why the stream's frames cannot feed an input, or NULL. */
static const char* obstacle(const voxsmith_stream* stream, int input) {
  const voxsmith_settings* settings = &stream->model->settings;
  const voxsmith_layout* layout = &stream->model->program.inputs[input].layout;
  const int64_t stored[3] = {layout->extent[0], stream->options.height, stream->options.width};
  int64_t resized[3];
  voxsmith_resized_extent(settings, stored, resized);
  if (!voxsmith_takes_pictures(stream->model, input) ||
      (layout->channels != 1 && layout->channels != MOST_FRAME_CHANNELS)) {
    return "it is not a picture of one or three channels. Use voxsmith_run";
  }
  if (layout->channels != 1 && stream->options.format == VOXSMITH_GREY) {
    return "it takes colours, and the frames are grey. Push them in colour";
  }
  if (settings->intensity != VOXSMITH_AS_STORED || settings->clip_percentiles.count > 0 ||
      resized[0] != stored[0]) {
    return "--intensity, percentiles or a --resize to another depth need whole clips. Use "
           "voxsmith_prepare";
  }
  return settings->crop || memcmp(resized, layout->extent, sizeof resized) == 0
             ? NULL
             : "they do not become its size. Compile with --resize and --crop center";
}

static voxsmith_status make_packers(voxsmith_stream* stream) {
  voxsmith_model* model = stream->model;
  for (int input = 0; input < voxsmith_input_count(stream->model); ++input) {
    const char* why = obstacle(stream, input);
    if (why != NULL) {
      return voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                           "%s: frames of %dx%d cannot feed '%s': %s.", model->folder,
                           stream->options.width, stream->options.height,
                           model->program.inputs[input].visible.name, why);
    }
    const voxsmith_status status = voxsmith_check_settings(model, input);
    if (status != VOXSMITH_OK) {
      return status;
    }
    if (!voxsmith_make_packer(&stream->packers[input], model, input, stream->options.height,
                              stream->options.width)) {
      return voxsmith_out_of_memory(error_of(stream));
    }
    stream->held_bytes += stream->packers[input].frame_bytes;
  }
  stream->picked = (const voxsmith_packed_frame**)calloc((size_t)voxsmith_longest_clip(model),
                                                         sizeof *stream->picked);
  stream->waiting_input = calloc((size_t)voxsmith_given_bytes(model), 1);
  return stream->picked != NULL && stream->waiting_input != NULL
             ? VOXSMITH_OK
             : voxsmith_out_of_memory(error_of(stream));
}

voxsmith_status voxsmith_stream_open(voxsmith_model* model, const voxsmith_stream_options* options,
                                     voxsmith_stream** stream) {
  *stream = NULL;
  voxsmith_status status = voxsmith_reset_state(model);
  if (status != VOXSMITH_OK) {
    return status;
  }
  const int inputs = voxsmith_input_count(model);
  voxsmith_stream* opened = calloc(1, sizeof *opened + (size_t)inputs * sizeof *opened->packers);
  if (opened == NULL) {
    return voxsmith_out_of_memory(model->engine->error);
  }
  opened->model = model;
  opened->options = *options;
  model->has_stream = true;
  status = describe_frames(opened);
  status = status == VOXSMITH_OK ? make_packers(opened) : status;
  status = status == VOXSMITH_OK ? choose_windows(opened) : status;
  if (status == VOXSMITH_OK) {
    *stream = opened;
  } else {
    voxsmith_stream_close(opened);
  }
  return status;
}

void voxsmith_stream_close(voxsmith_stream* stream) {
  if (stream == NULL) {
    return;
  }
  if (stream->model->submitted > 0) {
    voxsmith_cancel(stream->model);
  }
  stream->model->has_stream = false;
  for (int input = 0; input < voxsmith_input_count(stream->model); ++input) {
    voxsmith_free_packer(&stream->packers[input]);
  }
  for (int64_t index = 0; index < stream->capacity; ++index) {
    free(stream->held[index]);
  }
  free((void*)stream->held);
  free(stream->times);
  free((void*)stream->picked);
  free(stream->waiting_input);
  free(stream);
}

static voxsmith_timeline timeline(const voxsmith_stream* stream) {
  return (voxsmith_timeline){stream->frames, stream->times};
}

static int64_t held_count(const voxsmith_stream* stream) {
  return stream->frames.end - stream->frames.first;
}

/* The buffer for the next frame, or NULL when the processor is out of memory. */
static uint8_t* next_buffer(voxsmith_stream* stream) {
  if (held_count(stream) == stream->capacity) {
    const size_t capacity = (size_t)stream->capacity + 1;
    double* times = realloc(stream->times, capacity * sizeof *times);
    stream->times = times != NULL ? times : stream->times;
    uint8_t** held = (uint8_t**)realloc((void*)stream->held, capacity * sizeof *held);
    stream->held = held != NULL ? held : stream->held;
    uint8_t* buffer = times != NULL && held != NULL ? malloc(stream->held_bytes) : NULL;
    if (buffer == NULL) {
      return NULL;
    }
    stream->held[stream->capacity++] = buffer;
  }
  return stream->held[held_count(stream)];
}

static void forget_unneeded_frames(voxsmith_stream* stream) {
  const int64_t needed = voxsmith_first_needed(&stream->cutter, timeline(stream));
  while (stream->frames.first < needed) {
    ++stream->frames.first;
    const size_t rest = (size_t)held_count(stream);
    uint8_t* freed = stream->held[0];
    memmove((void*)stream->held, (void*)(stream->held + 1), rest * sizeof *stream->held);
    memmove(stream->times, stream->times + 1, rest * sizeof *stream->times);
    stream->held[rest] = freed;
  }
}

/* Joins the frames of the cutter's latest window into the input that waits. */
static void assemble(voxsmith_stream* stream) {
  voxsmith_model* model = stream->model;
  const voxsmith_frame_range window = stream->cutter.latest;
  uint8_t* const* held = stream->held + (window.first - stream->frames.first);
  const int64_t longest = voxsmith_longest_clip(model);
  int8_t* steps = model->input_steps;
  bool is_blank = true;
  size_t offset = 0;
  for (int input = 0; input < voxsmith_input_count(stream->model); ++input) {
    const voxsmith_frame_packer* packer = &stream->packers[input];
    const int64_t depth = packer->clip->layout.extent[0];
    for (int64_t index = 0; index < depth; ++index) {
      const int64_t frame =
          voxsmith_pick_frame(&model->settings, window.end - window.first, longest, depth, index);
      stream->picked[index] = (const void*)(held[frame] + offset);
    }
    voxsmith_join_frames(packer, stream->picked, stream->waiting_input);
    is_blank = is_blank && voxsmith_join_blank_frames(packer, stream->picked, steps);
    steps += voxsmith_step_count(packer->clip);
    offset += packer->frame_bytes;
  }
  stream->waiting_blank_answer = is_blank ? voxsmith_find_blank_answer(model) : NULL;
  stream->waiting = (voxsmith_window){
      true, stream->origin + stream->cutter.latest_start,
      stream->origin + voxsmith_latest_end_seconds(&stream->cutter, timeline(stream))};
}

static bool cut_window(voxsmith_stream* stream) {
  return voxsmith_cut_next(&stream->cutter, timeline(stream)) ||
         (stream->is_finished && voxsmith_cut_last(&stream->cutter, timeline(stream)));
}

/* Makes the newest complete window the one that waits, or with `keep_all` the oldest. */
static void choose_waiting(voxsmith_stream* stream) {
  bool has_one = stream->waiting.is_ready;
  const int64_t before = stream->counts.windows;
  while (!(has_one && stream->options.keep_all) && cut_window(stream)) {
    stream->counts.dropped += has_one ? 1 : 0;
    ++stream->counts.windows;
    has_one = true;
  }
  if (stream->counts.windows > before) {
    assemble(stream);
  }
}

static voxsmith_status go_on(voxsmith_stream* stream) {
  voxsmith_status status = VOXSMITH_OK;
  choose_waiting(stream);
  if (stream->waiting.is_ready && stream->model->submitted == 0) {
    stream->running = stream->waiting;
    stream->waiting.is_ready = false;
    status =
        voxsmith_submit_packed(stream->model, stream->waiting_input, stream->waiting_blank_answer);
    choose_waiting(stream);
  }
  return status;
}

static voxsmith_status check_frame(const voxsmith_stream* stream, size_t bytes, double seconds) {
  const int64_t held = held_count(stream);
  const char* fault = NULL;
  if (stream->is_finished) {
    fault = "the stream is finished. Open a new one";
  } else if (bytes < stream->least_bytes) {
    fault = "it has fewer bytes than the stream's size and format need. Check both";
  } else if (!isfinite(seconds) ||
             (held > 0 && seconds - stream->origin < stream->times[held - 1])) {
    fault = "its time is not finite, or before the last frame's. Use a monotonic clock";
  } else if (stream->options.keep_all && stream->waiting.is_ready) {
    fault = "a window still waits, and none may be dropped. Poll until no result is ready";
  } else if (stream->cutter.span == 0 && held >= VOXSMITH_MOST_TIMED_FRAMES) {
    fault = "its window has too many frames. Check that their times are in seconds";
  }
  return fault == NULL ? VOXSMITH_OK
                       : voxsmith_fail(error_of(stream), VOXSMITH_BAD_INPUT,
                                       "frame %" PRId64 ": %s.", stream->frames.end, fault);
}

voxsmith_status voxsmith_stream_push(voxsmith_stream* stream, const uint8_t* frame, size_t bytes,
                                     double seconds) {
  const voxsmith_status status = check_frame(stream, bytes, seconds);
  uint8_t* buffer = status == VOXSMITH_OK ? next_buffer(stream) : NULL;
  if (buffer == NULL) {
    return status != VOXSMITH_OK ? status : voxsmith_out_of_memory(error_of(stream));
  }
  voxsmith_pixels pixels = stream->pixels;
  pixels.top_left = frame;
  if (pixels.kind == PIXELS_NV12) {
    pixels.chroma = frame + stream->options.height * pixels.row_step;
  }
  for (int input = 0; input < voxsmith_input_count(stream->model); ++input) {
    voxsmith_pack_frame(&stream->packers[input], &pixels, (void*)buffer);
    buffer += stream->packers[input].frame_bytes;
  }
  stream->origin = stream->frames.end == 0 ? seconds : stream->origin;
  stream->times[held_count(stream)] = seconds - stream->origin;
  stream->counts.frames = ++stream->frames.end;
  const voxsmith_status started = go_on(stream);
  forget_unneeded_frames(stream);
  return started;
}

voxsmith_status voxsmith_stream_finish(voxsmith_stream* stream) {
  stream->is_finished = true;
  return go_on(stream);
}

voxsmith_status voxsmith_stream_poll(voxsmith_stream* stream, voxsmith_window* window,
                                     float* const* outputs) {
  voxsmith_model* model = stream->model;
  *window = (voxsmith_window){0};
  voxsmith_status status = go_on(stream);
  const bool waits = stream->is_finished || (stream->options.keep_all && stream->waiting.is_ready);
  if (status != VOXSMITH_OK || model->submitted == 0 || !(waits || voxsmith_poll(model))) {
    return status;
  }
  status = voxsmith_wait(model, outputs);
  if (status != VOXSMITH_OK) {
    return status;
  }
  *window = stream->running;
  return go_on(stream);
}

voxsmith_stream_counts voxsmith_stream_count(const voxsmith_stream* stream) {
  return stream->counts;
}
