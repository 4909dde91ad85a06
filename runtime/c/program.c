#include <stdlib.h>
#include <string.h>

#include "internal.h"

static const int64_t kMostRegionBytes = UINT32_MAX;
static const int64_t kMostExtent = 1 << 24;
static const int64_t kMostElements = 1 << 30;

/* Once anything is wrong, `good` is false and every further read gives zeros. */
typedef struct {
  const int64_t* next;
  int64_t left;
  bool good;
} word_reader;

static bool require(word_reader* in, bool holds) {
  in->good = in->good && holds;
  return in->good;
}

static bool within(int64_t value, int64_t least, int64_t most) {
  return value >= least && value <= most;
}

/* `bytes` is a double so that working it out cannot overflow. */
static bool fits(int64_t offset, double bytes, int64_t size) {
  return within(offset, 0, size) && bytes <= (double)(size - offset);
}

static const int64_t* take(word_reader* in, int64_t count) {
  static const int64_t kZeros[4];
  if (!require(in, within(count, 0, in->left))) {
    return kZeros;
  }
  in->next += count;
  in->left -= count;
  return in->next - count;
}

static int64_t integer(word_reader* in, int64_t least, int64_t most) {
  const int64_t value = *take(in, 1);
  return require(in, within(value, least, most)) ? value : 0;
}

static double real(word_reader* in) {
  double value = 0;
  memcpy(&value, take(in, 1), sizeof value);
  return value;
}

/* `count` is 4 at most, unless that many words are known to be left. */
static const int64_t* integers(word_reader* in, int64_t count, int64_t least, int64_t most) {
  const int64_t* values = take(in, count);
  for (int64_t index = 0; in->good && index < count; ++index) {
    require(in, within(values[index], least, most));
  }
  return values;
}

static int64_t length(word_reader* in) {
  return integer(in, 0, in->left - 1);
}

static integer_list list_of_integers(word_reader* in, int64_t least, int64_t most) {
  const int64_t count = length(in);
  return (integer_list){count, integers(in, count, least, most)};
}

static real_list list_of_reals(word_reader* in) {
  const int64_t count = length(in);
  return (real_list){count, (const void*)take(in, count)};
}

static void* allocate(word_reader* in, int64_t count, size_t size) {
  void* memory = in->good ? calloc((size_t)count + 1, size) : NULL;
  require(in, memory != NULL);
  return memory;
}

static char* text(word_reader* in) {
  const int64_t bytes = integer(in, 0, (in->left - 1) * WORD_BYTES);
  const int64_t* words = take(in, round_up(bytes, WORD_BYTES) / WORD_BYTES);
  char* copy = allocate(in, bytes, 1);
  return copy != NULL ? memcpy(copy, words, (size_t)bytes) : NULL;
}

static double product(const int64_t* values, int64_t count) {
  double result = 1;
  for (int64_t index = 0; index < count; ++index) {
    result *= (double)values[index];
  }
  return result;
}

static void read_tensor(word_reader* in, model_port* port) {
  port->visible.name = text(in);
  port->channels = integer(in, 1, kMostExtent);
  port->extent = integers(in, 3, 1, kMostExtent);
  const integer_list dims = list_of_integers(in, 1, kMostElements);
  port->strides = integers(in, 4, 0, kMostElements);
  port->zero_point = integer(in, INT8_MIN, INT8_MAX);
  port->scale = real(in);
  port->softmax = integer(in, 0, 1) != 0;
  port->gain = list_of_reals(in);
  port->offset = list_of_reals(in);
  if (!in->good) {
    return;
  }
  const double elements = (double)port->channels * product(port->extent, 3);
  int64_t last = (port->channels - 1) * port->strides[0];
  for (int axis = 0; axis < 3; ++axis) {
    last += (port->extent[axis] - 1) * port->strides[axis + 1];
  }
  if (require(in, elements <= (double)kMostElements && (double)last < elements &&
                      elements == product(dims.values, dims.count))) {
    port->visible =
        (voxsmith_port){port->visible.name, (int)dims.count, dims.values, (size_t)elements};
    port->quantized = allocate(in, (int64_t)elements, 1);
  }
}

static void read_port(word_reader* in, model_port* port, int64_t region_bytes, bool is_output) {
  read_tensor(in, port);
  require(in, port->offset.count == port->gain.count &&
                  (port->gain.count == port->channels || (is_output && port->gain.count == 0)));
  port->placed_offset = integer(in, 0, region_bytes);
  port->placed_extent = integers(in, 3, 1, kMostExtent);
  port->placed_stride = integers(in, 3, 1, kMostExtent);
  port->slot_count = length(in);
  port->slots = integers(in, 4 * port->slot_count, -kMostExtent, kMostExtent);
  const double bytes = (double)port->slot_count * product(port->placed_extent, 3);
  require(in, port->slot_count > 0 && port->slot_count % WORD_BYTES == 0 &&
                  fits(port->placed_offset, bytes, region_bytes));
  for (int64_t slot = 0; in->good && slot < port->slot_count; ++slot) {
    require(in, port->slots[4 * slot] < port->channels);
  }
}

static model_port* read_ports(word_reader* in, int* count, int64_t region_bytes, bool is_output) {
  const int64_t listed = length(in);
  model_port* ports = allocate(in, listed, sizeof *ports);
  for (*count = 0; in->good && *count < listed; ++*count) {
    read_port(in, &ports[*count], region_bytes, is_output);
  }
  return ports;
}

static void read_step(word_reader* in, const voxsmith_model* model, host_step* step) {
  const int64_t* bytes = model->regions.bytes;
  voxsmith_normalize* normalize = &step->normalize;
  integer(in, 0, model->layer_count - 1);  // Its layer, which the driver does not need.
  normalize->groups = integer(in, 1, kMostExtent);
  normalize->positions = integer(in, 1, kMostRegionBytes);
  normalize->input_zero_point = (int32_t)integer(in, INT8_MIN, INT8_MAX);
  step->sums_offset = integer(in, 0, kMostRegionBytes);
  step->partials = integer(in, 1, kMostRegionBytes);
  normalize->epsilon = real(in);
  const real_list gain = list_of_reals(in);
  const real_list offset = list_of_reals(in);
  const real_list slope = list_of_reals(in);
  step->line_offsets = list_of_integers(in, 0, bytes[REGION_CONSTANTS] - LINE_BYTES);
  step->header_offsets = list_of_integers(in, 0, bytes[REGION_CONSTANTS] - WORD_BYTES);
  take(in, 3);  // The output's range, likewise.
  normalize->channels = gain.count;
  normalize->gain = gain.values;
  normalize->offset = offset.values;
  normalize->slope = slope.values;
  const int64_t planes = round_up(gain.count, WORD_BYTES) / WORD_BYTES;
  const double sums_bytes = (double)step->partials * (double)planes * 2 * LINE_BYTES;
  require(in, in->good && planes > 0 && gain.count % normalize->groups == 0 &&
                  offset.count == gain.count && slope.count == gain.count &&
                  step->line_offsets.count == planes && step->header_offsets.count == planes &&
                  fits(step->sums_offset, sums_bytes, bytes[REGION_SCRATCH]));
}

static void read_segment(word_reader* in, const voxsmith_model* model, model_segment* segment) {
  for (int queue = 0; queue < ISA_QUEUES; ++queue) {
    segment->offsets[queue] = integer(in, 0, model->regions.bytes[REGION_CONSTANTS]);
    segment->layers[queue] = list_of_integers(in, 0, model->layer_count - 1);
  }
  segment->has_step = integer(in, 0, 1) != 0;
  if (segment->has_step) {
    read_step(in, model, &segment->step);
  }
}

static void read_layers(word_reader* in, voxsmith_model* model) {
  const int64_t count = length(in);
  model->layer_names = (char**)allocate(in, count, sizeof(char*));
  for (; in->good && model->layer_count < count; ++model->layer_count) {
    model->layer_names[model->layer_count] = text(in);
    free(text(in));  // Its kind.
  }
}

bool voxsmith_parse_program(voxsmith_model* model) {
  word_reader reader = {(const void*)model->program.bytes,
                        (int64_t)(model->program.size / WORD_BYTES), true};
  word_reader* in = &reader;
  require(in, memcmp(take(in, 1), "VOXSPROG", WORD_BYTES) == 0);
  integer(in, ISA_VERSION, ISA_VERSION);
  model->lanes = integer(in, 1, UINT32_MAX);
  model->buffer_words = integer(in, 1, UINT32_MAX);
  model->ring_entries = integer(in, 1, UINT32_MAX);
  model->clock_hz = integer(in, 1, INT64_MAX);
  model->predicted_cycles = integer(in, 0, INT64_MAX);
  model->weights_stay = integer(in, 0, 1) != 0;
  model->single_beat = integer(in, 0, 1) != 0;
  int64_t* bytes = model->regions.bytes;
  memcpy(bytes, integers(in, ISA_REGIONS, 0, kMostRegionBytes), sizeof model->regions.bytes);
  if (!in->good) {
    return false;
  }
  read_layers(in, model);
  model->inputs = read_ports(in, &model->input_count, bytes[REGION_INPUT], false);
  model->outputs = read_ports(in, &model->output_count, bytes[REGION_OUTPUT], true);
  model->segment_count = length(in);
  model->segments = allocate(in, model->segment_count, sizeof *model->segments);
  for (int64_t index = 0; in->good && index < model->segment_count; ++index) {
    read_segment(in, model, &model->segments[index]);
  }
  return require(in, in->left == 0 && model->input_count > 0 && model->output_count > 0);
}

static void free_ports(model_port* ports, int count) {
  for (int index = 0; index < count; ++index) {
    free((void*)ports[index].visible.name);
    free(ports[index].quantized);
  }
  free(ports);
}

void voxsmith_free_program(voxsmith_model* model) {
  for (int64_t layer = 0; layer < model->layer_count; ++layer) {
    free(model->layer_names[layer]);
  }
  free((void*)model->layer_names);
  free_ports(model->inputs, model->input_count);
  free_ports(model->outputs, model->output_count);
  free(model->segments);
}
