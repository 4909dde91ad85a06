/* Loading and unloading models. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static const double kLongestTimeoutSeconds = 86400;
static const double kTimeoutWithoutPrediction = 60;

static voxsmith_status bad_file(voxsmith_engine* engine, const char* folder, const char* name,
                                const voxsmith_refusal* refusal) {
  return voxsmith_fail(engine->error, VOXSMITH_BAD_BUNDLE, "%s/%s: %s. %s.", folder, name,
                       refusal->cause, refusal->remedy);
}

static bool is_listed(const char* manifest, const char* name) {
  char line[64];
  snprintf(line, sizeof line, "\nfile %s ", name);
  return strstr(manifest, line) != NULL;
}

static voxsmith_status read_file(voxsmith_engine* engine, const char* folder, const char* name,
                                 bool is_optional, voxsmith_file* file) {
  voxsmith_file manifest;
  voxsmith_refusal refusal;
  voxsmith_status status = VOXSMITH_OK;
  if (!voxsmith_read_manifest(folder, &manifest, &refusal)) {
    status = bad_file(engine, folder, "manifest.txt", &refusal);
  } else if (voxsmith_is_earlier_bundle(manifest)) {
    status = voxsmith_fail(engine->error, VOXSMITH_BAD_BUNDLE,
                           "%s: the bundle is of an earlier format, for an earlier engine. Run "
                           "`voxsmith upgrade BUNDLE -o NEW` on it, and load the new one.",
                           folder);
  } else if (is_optional && !is_listed(manifest.bytes, name)) {
    *file = (voxsmith_file){0};
  } else if (!voxsmith_read_listed(folder, manifest.bytes, name, file, &refusal)) {
    status = bad_file(engine, folder, name, &refusal);
  }
  free((void*)manifest.bytes);
  return status;
}

voxsmith_status voxsmith_read_file(voxsmith_engine* engine, const char* folder, const char* name,
                                   voxsmith_file* file) {
  return read_file(engine, folder, name, false, file);
}

voxsmith_status voxsmith_read_optional_file(voxsmith_engine* engine, const char* folder,
                                            const char* name, voxsmith_file* file) {
  return read_file(engine, folder, name, true, file);
}

size_t voxsmith_total_elements(const voxsmith_placed_port* ports, int count) {
  uint64_t total = 0;
  for (int index = 0; index < count; ++index) {
    total += (uint64_t)voxsmith_step_count(&ports[index]);
  }
  return total < SIZE_MAX ? (size_t)total : SIZE_MAX;
}

static voxsmith_status install(voxsmith_model* model, voxsmith_file program_file,
                               voxsmith_file constants) {
  voxsmith_engine* engine = model->engine;
  voxsmith_program* program = &model->program;
  voxsmith_refusal refusal;
  if (!voxsmith_parse_program(program_file, constants.size, program, &refusal)) {
    return bad_file(engine, model->folder, "program.bin", &refusal);
  }
  voxsmith_inference* first = &model->inferences[0];
  for (int region = 0; region < ISA_REGIONS; ++region) {
    first->regions[region].bytes = program->region_bytes[region];
  }
  if (model->state_count > 0) {
    if (!voxsmith_state_lines_up(model)) {
      voxsmith_refuse(&refusal, "Compile the model again", "it does not suit program.bin");
      return bad_file(engine, model->folder, "state.txt", &refusal);
    }
    first->regions[REGION_OUTPUT].bytes += voxsmith_given_bytes(model);
    first->regions[REGION_INPUT].bytes = first->regions[REGION_OUTPUT].bytes;
  }
  voxsmith_status status = voxsmith_check_engine(model);
  if (status == VOXSMITH_OK) {
    status = voxsmith_claim(model, &model->block, first->regions, ISA_REGIONS);
  }
  if (status != VOXSMITH_OK) {
    return status;
  }
  model->input_steps = calloc(voxsmith_total_elements(program->inputs, program->input_count), 1);
  model->output_steps = calloc(voxsmith_total_elements(program->outputs, program->output_count), 1);
  if (model->input_steps == NULL || model->output_steps == NULL) {
    return voxsmith_out_of_memory(engine->error);
  }
  first->model = model;
  // Equal bundles leave equal weights in the ring, whichever process ran them.
  first->owner = ((voxsmith_checksum(program_file) ^ voxsmith_checksum(constants)) | 2) & ~1U;
  model->inferences[1] = *first;
  const double predicted = (double)program->predicted_cycles / (engine->clock_mhz * 1e6);
  voxsmith_set_timeout(model, predicted > 0 ? 1 + 10 * predicted : kTimeoutWithoutPrediction);
  memcpy(first->regions[REGION_CONSTANTS].memory, constants.bytes, constants.size);
  // All of them, so that no dirty line is left to be evicted over what the engine writes.
  for (int region = 0; status == VOXSMITH_OK && region < ISA_REGIONS; ++region) {
    status = voxsmith_flush(engine, first->regions[region], engine->error);
  }
  if (model->state_count > 0) {
    voxsmith_link_chains(model);
  }
  return status;
}

static voxsmith_status keep_if_good(voxsmith_status status, voxsmith_model** model) {
  if (status != VOXSMITH_OK) {
    voxsmith_unload(*model);
    *model = NULL;
  }
  return status;
}

voxsmith_status voxsmith_load_program(voxsmith_engine* engine, const char* folder,
                                      voxsmith_file program, voxsmith_file constants,
                                      int state_count, voxsmith_model** model) {
  const size_t folder_bytes = strlen(folder) + 1;
  *model = calloc(1, sizeof **model + folder_bytes);
  if (*model == NULL) {
    return voxsmith_out_of_memory(engine->error);
  }
  (*model)->engine = engine;
  (*model)->folder = memcpy(*model + 1, folder, folder_bytes);
  (*model)->state_count = state_count;
  return keep_if_good(install(*model, program, constants), model);
}

static voxsmith_status read_samples_and_settings(voxsmith_model* model) {
  const char* name = "preprocessing.txt";
  voxsmith_file* text = &model->preprocessing;
  voxsmith_status status = voxsmith_read_file(model->engine, model->folder, name, text);
  voxsmith_refusal refusal;
  if (status == VOXSMITH_OK &&
      !voxsmith_parse_stored_settings(text->bytes, text->size, &model->settings, &refusal)) {
    status = bad_file(model->engine, model->folder, name, &refusal);
  }
  if (status == VOXSMITH_OK) {
    status = read_file(model->engine, model->folder, "blank.bin", true, &model->blanks);
  }
  if (status == VOXSMITH_OK) {
    status = read_file(model->engine, model->folder, "classes.txt", true, &model->class_names);
  }
  char* names = (char*)model->class_names.bytes;
  for (size_t at = 0; status == VOXSMITH_OK && at < model->class_names.size; ++at) {
    names[at] = names[at] == '\n' ? '\0' : names[at];
  }
  return status == VOXSMITH_OK
             ? voxsmith_read_file(model->engine, model->folder, "golden.bin", &model->golden)
             : status;
}

voxsmith_status voxsmith_load(voxsmith_engine* engine, const char* folder, voxsmith_model** model) {
  *model = NULL;
  voxsmith_file program = {0};
  voxsmith_file constants = {0};
  voxsmith_file state = {0};
  voxsmith_status status = voxsmith_read_file(engine, folder, "program.bin", &program);
  if (status == VOXSMITH_OK) {
    status = voxsmith_read_file(engine, folder, "constants.bin", &constants);
  }
  if (status == VOXSMITH_OK) {
    status = read_file(engine, folder, "state.txt", true, &state);
  }
  if (status == VOXSMITH_OK) {
    const long count = state.size > 0 ? strtol(state.bytes, NULL, 10) : 0;
    status = voxsmith_load_program(engine, folder, program, constants,
                                   (int)clamp(count, 0, INT_MAX), model);
  }
  free((void*)state.bytes);
  free((void*)program.bytes);
  free((void*)constants.bytes);
  return status == VOXSMITH_OK ? keep_if_good(read_samples_and_settings(*model), model) : status;
}

void voxsmith_unload(voxsmith_model* model) {
  if (model == NULL) {
    return;
  }
  if (model->submitted > 0) {
    voxsmith_cancel(model);
  }
  voxsmith_release(model->engine, &model->block);
  voxsmith_release(model->engine, &model->second_block);
  voxsmith_free_program(&model->program);
  voxsmith_free_settings(&model->settings);
  free(model->input_steps);
  free(model->output_steps);
  free((void*)model->golden.bytes);
  free((void*)model->blanks.bytes);
  free((void*)model->class_names.bytes);
  free((void*)model->preprocessing.bytes);
  free(model);
}

int voxsmith_input_count(const voxsmith_model* model) {
  return model->program.input_count - model->state_count;
}

int voxsmith_output_count(const voxsmith_model* model) {
  return model->program.output_count - model->state_count;
}

const voxsmith_port* voxsmith_input(const voxsmith_model* model, int index) {
  const voxsmith_program* program = &model->program;
  return index >= 0 && index < voxsmith_input_count(model) ? &program->inputs[index].visible : NULL;
}

const voxsmith_port* voxsmith_output(const voxsmith_model* model, int index) {
  const voxsmith_program* program = &model->program;
  return index >= 0 && index < voxsmith_output_count(model) ? &program->outputs[index].visible
                                                            : NULL;
}

const char* voxsmith_preprocessing(const voxsmith_model* model) {
  const char* after_heading = strchr(model->preprocessing.bytes, '\n');
  return after_heading != NULL ? after_heading + 1 : "";
}

const char* voxsmith_class_name(const voxsmith_model* model, int number) {
  const voxsmith_file names = model->class_names;
  size_t at = 0;
  for (; at < names.size && number > 0; --number) {
    at += strlen(names.bytes + at) + 1;
  }
  return at < names.size && number == 0 ? names.bytes + at : NULL;
}

void voxsmith_set_timeout(voxsmith_model* model, double seconds) {
  model->timeout_ns = (int64_t)(1e9 * fmin(fmax(seconds, 0), kLongestTimeoutSeconds));
}

double voxsmith_timeout(const voxsmith_model* model) {
  return (double)model->timeout_ns / 1e9;
}

voxsmith_counters voxsmith_last_counters(const voxsmith_model* model) {
  return (voxsmith_counters){.cycles = model->counters[COUNTER_CYCLES],
                             .read_bytes = model->counters[COUNTER_READ_BYTES],
                             .write_bytes = model->counters[COUNTER_WRITE_BYTES],
                             .weight_bytes = model->counters[COUNTER_WEIGHT_BYTES],
                             .read_bursts = model->counters[COUNTER_READ_BURSTS]};
}
