/* Loading models and running inferences. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static const double kLongestTimeoutSeconds = 86400;
static const double kTimeoutWithoutPrediction = 60;

static voxsmith_status out_of_memory(voxsmith_engine* engine) {
  return voxsmith_fail(engine, VOXSMITH_NO_MEMORY, "the processor is out of memory.");
}

static uint8_t* region_memory(const voxsmith_model* model, int region) {
  return model->engine->platform.memory + model->regions.start[region];
}

voxsmith_status voxsmith_find_room(const voxsmith_model* model, memory_regions* regions) {
  voxsmith_engine* engine = model->engine;
  int64_t needed = 0;
  for (int region = 0; region < ISA_REGIONS; ++region) {
    needed += round_up(regions->bytes[region], REGION_ALIGNMENT);
  }
  int64_t start = 0;
  for (const voxsmith_model* other = engine->models;
       other != NULL && other->regions.start[0] - start < needed; other = other->next) {
    start = other->regions.end;
  }
  const int64_t size = (int64_t)engine->platform.memory_bytes;
  if (start + needed > size) {
    return voxsmith_fail(engine, VOXSMITH_NO_MEMORY,
                         "%s: it needs %" PRId64 " bytes of contiguous memory, and %" PRId64
                         " of %" PRId64 " are free. Enlarge the buffer, or unload a model.",
                         model->folder, needed, size - start, size);
  }
  for (int region = 0; region < ISA_REGIONS; ++region) {
    regions->start[region] = start;
    start += round_up(regions->bytes[region], REGION_ALIGNMENT);
  }
  regions->end = start;
  return VOXSMITH_OK;
}

static size_t total_elements(const model_port* ports, int count) {
  size_t total = 0;
  for (int index = 0; index < count; ++index) {
    total += ports[index].visible.elements;
  }
  return total;
}

static voxsmith_status read_bundle(voxsmith_model* model, bundle_file* constants) {
  const struct {
    const char* name;
    bundle_file* file;
  } files[] = {{"program.bin", &model->program},
               {"constants.bin", constants},
               {"golden.bin", &model->golden},
               {"preprocessing.txt", &model->preprocessing}};
  for (size_t index = 0; index < sizeof files / sizeof *files; ++index) {
    const voxsmith_status status = voxsmith_read_file(model, files[index].name, files[index].file);
    if (status != VOXSMITH_OK) {
      return status;
    }
  }
  if (!voxsmith_parse_program(model) ||
      (int64_t)constants->size > model->regions.bytes[REGION_CONSTANTS]) {
    return voxsmith_fail(model->engine, VOXSMITH_BAD_BUNDLE,
                         "%s/program.bin: it is malformed, or for another version of the engine. "
                         "Compile the model again.",
                         model->folder);
  }
  return VOXSMITH_OK;
}

static voxsmith_status install(voxsmith_model* model, const bundle_file* constants) {
  voxsmith_engine* engine = model->engine;
  voxsmith_status status = voxsmith_check_engine(model);
  if (status == VOXSMITH_OK) {
    status = voxsmith_find_room(model, &model->regions);
  }
  if (status != VOXSMITH_OK) {
    return status;
  }
  const int64_t start = model->regions.start[0];
  voxsmith_model** link = &engine->models;
  while (*link != NULL && (*link)->regions.start[0] < start) {
    link = &(*link)->next;
  }
  model->next = *link;
  *link = model;
  // Equal bundles leave equal weights in the ring, whichever process or driver ran them.
  model->owner = ((model->program.checksum ^ constants->checksum) | 2) & ~UINT32_C(1);
  const double predicted = (double)model->predicted_cycles / (engine->clock_mhz * 1e6);
  voxsmith_set_timeout(model, predicted > 0 ? 1 + 10 * predicted : kTimeoutWithoutPrediction);
  memset(region_memory(model, 0), 0, (size_t)(model->regions.end - start));
  memcpy(region_memory(model, REGION_CONSTANTS), constants->bytes, constants->size);
  // All of it, so that no dirty line is left to be evicted over what the engine writes.
  return voxsmith_flush(engine, start, model->regions.end - start);
}

voxsmith_status voxsmith_load(voxsmith_engine* engine, const char* folder, voxsmith_model** model) {
  *model = NULL;
  const size_t folder_bytes = strlen(folder) + 1;
  voxsmith_model* loaded = calloc(1, sizeof *loaded + folder_bytes);
  if (loaded == NULL) {
    return out_of_memory(engine);
  }
  loaded->engine = engine;
  loaded->folder = memcpy(loaded + 1, folder, folder_bytes);
  bundle_file constants = {0};
  voxsmith_status status = read_bundle(loaded, &constants);
  if (status == VOXSMITH_OK) {
    status = install(loaded, &constants);
  }
  free(constants.bytes);
  if (status == VOXSMITH_OK) {
    *model = loaded;
  } else {
    voxsmith_unload(loaded);
  }
  return status;
}

void voxsmith_unload(voxsmith_model* model) {
  if (model == NULL) {
    return;
  }
  for (voxsmith_model** link = &model->engine->models; *link != NULL; link = &(*link)->next) {
    if (*link == model) {
      *link = model->next;
      break;
    }
  }
  voxsmith_free_program(model);
  free(model->program.bytes);
  free(model->golden.bytes);
  free(model->preprocessing.bytes);
  free(model);
}

int voxsmith_input_count(const voxsmith_model* model) {
  return model->input_count;
}

int voxsmith_output_count(const voxsmith_model* model) {
  return model->output_count;
}

const voxsmith_port* voxsmith_input(const voxsmith_model* model, int index) {
  return index >= 0 && index < model->input_count ? &model->inputs[index].visible : NULL;
}

const voxsmith_port* voxsmith_output(const voxsmith_model* model, int index) {
  return index >= 0 && index < model->output_count ? &model->outputs[index].visible : NULL;
}

const char* voxsmith_preprocessing(const voxsmith_model* model) {
  const char* after_heading = strchr(model->preprocessing.bytes, '\n');
  return after_heading != NULL ? after_heading + 1 : "";
}

void voxsmith_set_timeout(voxsmith_model* model, double seconds) {
  model->timeout_ns = (int64_t)(1e9 * fmin(fmax(seconds, 0), kLongestTimeoutSeconds));
}

voxsmith_counters voxsmith_last_counters(const voxsmith_model* model) {
  return model->counters;
}

static voxsmith_status take_host_step(voxsmith_model* model, const host_step* step) {
  const int64_t planes = step->line_offsets.count;
  const voxsmith_status status =
      voxsmith_invalidate(model->engine, model->regions.start[REGION_SCRATCH] + step->sums_offset,
                          planes * step->partials * 2 * LINE_BYTES);
  if (status != VOXSMITH_OK) {
    return status;
  }
  if (!voxsmith_run_host_step(step, region_memory(model, REGION_SCRATCH),
                              region_memory(model, REGION_CONSTANTS))) {
    return out_of_memory(model->engine);
  }
  // A header lies before its line.
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (int64_t plane = 0; plane < planes; ++plane) {
    first = step->header_offsets.values[plane] < first ? step->header_offsets.values[plane] : first;
    last = step->line_offsets.values[plane] > last ? step->line_offsets.values[plane] : last;
  }
  return voxsmith_flush(model->engine, model->regions.start[REGION_CONSTANTS] + first,
                        last + LINE_BYTES - first);
}

static voxsmith_status run_segments(voxsmith_model* model, bool had_weights) {
  const uint32_t flags = (model->weights_stay && had_weights ? CONTROL_KEEP_WEIGHTS : 0) |
                         (model->single_beat ? CONTROL_SINGLE_BEAT : 0);
  voxsmith_status status = VOXSMITH_OK;
  for (int64_t index = 0; status == VOXSMITH_OK && index < model->segment_count; ++index) {
    const model_segment* segment = &model->segments[index];
    status = voxsmith_run_segment(model, &model->regions, segment, flags);
    if (status == VOXSMITH_OK && segment->has_step) {
      status = take_host_step(model, &segment->step);
    }
  }
  return status;
}

/* From the inputs' quantised values to the outputs'. */
static voxsmith_status infer(voxsmith_model* model) {
  const memory_regions* regions = &model->regions;
  for (int index = 0; index < model->input_count; ++index) {
    voxsmith_pack(&model->inputs[index], region_memory(model, REGION_INPUT));
  }
  bool had_weights = false;
  voxsmith_status status =
      voxsmith_flush(model->engine, regions->start[REGION_INPUT], regions->bytes[REGION_INPUT]);
  if (status == VOXSMITH_OK) {
    status = voxsmith_begin(model, &had_weights);
  }
  if (status == VOXSMITH_OK) {
    status = run_segments(model, had_weights);
  }
  if (status == VOXSMITH_OK) {
    voxsmith_end(model);
    status = voxsmith_invalidate(model->engine, regions->start[REGION_OUTPUT],
                                 regions->bytes[REGION_OUTPUT]);
  }
  for (int index = 0; status == VOXSMITH_OK && index < model->output_count; ++index) {
    voxsmith_unpack(&model->outputs[index], region_memory(model, REGION_OUTPUT));
  }
  return status;
}

voxsmith_status voxsmith_run(voxsmith_model* model, const float* const* inputs,
                             float* const* outputs) {
  for (int index = 0; index < model->input_count; ++index) {
    if (!voxsmith_quantize(&model->inputs[index], inputs[index])) {
      return voxsmith_fail(model->engine, VOXSMITH_BAD_INPUT,
                           "the input '%s' holds NaN or infinity. Replace those values.",
                           model->inputs[index].visible.name);
    }
  }
  const voxsmith_status status = infer(model);
  for (int index = 0; status == VOXSMITH_OK && index < model->output_count; ++index) {
    voxsmith_dequantize(&model->outputs[index], outputs[index]);
  }
  return status;
}

voxsmith_status voxsmith_self_test(voxsmith_model* model) {
  if (model->golden.size != total_elements(model->inputs, model->input_count) +
                                total_elements(model->outputs, model->output_count)) {
    return voxsmith_fail(model->engine, VOXSMITH_BAD_BUNDLE,
                         "%s: the bundle has no golden vectors. Compile the model again.",
                         model->folder);
  }
  const char* golden = model->golden.bytes;
  for (int index = 0; index < model->input_count; ++index) {
    memcpy(model->inputs[index].quantized, golden, model->inputs[index].visible.elements);
    golden += model->inputs[index].visible.elements;
  }
  // What an earlier self-test left must not pass for this one's result.
  const int64_t output_bytes = model->regions.bytes[REGION_OUTPUT];
  memset(region_memory(model, REGION_OUTPUT), 0x5A, (size_t)output_bytes);
  voxsmith_status status =
      voxsmith_flush(model->engine, model->regions.start[REGION_OUTPUT], output_bytes);
  if (status == VOXSMITH_OK) {
    status = infer(model);
  }
  for (int index = 0; status == VOXSMITH_OK && index < model->output_count; ++index) {
    const model_port* port = &model->outputs[index];
    if (memcmp(port->quantized, golden, port->visible.elements) != 0) {
      return voxsmith_fail(model->engine, VOXSMITH_SELF_TEST_FAILED,
                           "%s: the self-test gave a wrong '%s'. Check that the bitstream met "
                           "timing at %.1f MHz, and the memory ports' widths.",
                           model->folder, port->visible.name, model->engine->clock_mhz);
    }
    golden += port->visible.elements;
  }
  return status;
}
