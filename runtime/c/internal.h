/* What the driver's files share. docs/formats.md describes the bundle. */
#ifndef VOXSMITH_INTERNAL_H
#define VOXSMITH_INTERNAL_H

#include "normalize.h"
#include "registers.h"
#include "voxsmith.h"

enum {
  WORD_BYTES = 8,
  LINE_BYTES = 64,
  CACHE_ALIGNMENT = 128,
  REGION_ALIGNMENT = 4096,
};

/* Lists point into the words of program.bin. */
typedef struct {
  int64_t count;
  const int64_t* values;
} integer_list;

typedef struct {
  int64_t count;
  const double* values;
} real_list;

typedef struct {
  voxsmith_port visible;
  int64_t channels;
  const int64_t* extent;  /* D, H and W. */
  const int64_t* strides; /* Of C, D, H and W in the user's layout. */
  int64_t zero_point;
  double scale;
  bool softmax;
  real_list gain;
  real_list offset;
  int64_t placed_offset;
  const int64_t* placed_extent;
  const int64_t* placed_stride;
  int64_t slot_count;
  const int64_t* slots; /* A channel and three shifts each. */
  int8_t* quantized;    /* One sample as [C][D][H][W]. */
} model_port;

typedef struct {
  voxsmith_normalize normalize;
  int64_t sums_offset;
  int64_t partials;
  integer_list line_offsets;
  integer_list header_offsets;
} host_step;

typedef struct {
  int64_t offsets[ISA_QUEUES];
  integer_list layers[ISA_QUEUES]; /* One for each instruction. */
  bool has_step;
  host_step step;
} model_segment;

/* A stretch of the contiguous memory, divided into the engine's regions. */
typedef struct {
  int64_t start[ISA_REGIONS];
  int64_t bytes[ISA_REGIONS];
  int64_t end;
} memory_regions;

typedef struct {
  char* bytes; /* With a zero byte after them. */
  size_t size;
  uint32_t checksum;
} bundle_file;

struct voxsmith_model {
  voxsmith_engine* engine;
  voxsmith_model* next; /* In the order of their memory. */
  char* folder;
  bundle_file program;
  bundle_file golden;
  bundle_file preprocessing;
  int64_t lanes;
  int64_t buffer_words;
  int64_t ring_entries;
  int64_t clock_hz;
  int64_t predicted_cycles;
  bool weights_stay;
  bool single_beat;
  memory_regions regions;
  int64_t layer_count;
  char** layer_names;
  int input_count;
  int output_count;
  model_port* inputs;
  model_port* outputs;
  int64_t segment_count;
  model_segment* segments;
  uint32_t owner;
  int64_t timeout_ns;
  voxsmith_counters counters;
};

static inline int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

static inline int64_t volume(const int64_t* extent) {
  return extent[0] * extent[1] * extent[2];
}

/* Sets engine->error and returns `status`. */
__attribute__((format(printf, 3, 4))) voxsmith_status voxsmith_fail(voxsmith_engine* engine,
                                                                    voxsmith_status status,
                                                                    const char* format, ...);

/* bundle.c: reads a file and checks it against the manifest. The caller frees file->bytes. */
voxsmith_status voxsmith_read_file(const voxsmith_model* model, const char* name,
                                   bundle_file* file);

/* program.c: fills the model from model->program. False if that is malformed. */
bool voxsmith_parse_program(voxsmith_model* model);
void voxsmith_free_program(voxsmith_model* model);

/* host.c. `values` are in the user's layout; quantising is false if one is not finite. */
bool voxsmith_quantize(const model_port* port, const float* values);
void voxsmith_dequantize(const model_port* port, float* values);
void voxsmith_pack(const model_port* port, uint8_t* region);
void voxsmith_unpack(const model_port* port, const uint8_t* region);
bool voxsmith_run_host_step(const host_step* step, const uint8_t* scratch, uint8_t* constants);

/* engine.c */
voxsmith_status voxsmith_check_engine(const voxsmith_model* model);
voxsmith_status voxsmith_flush(voxsmith_engine* engine, int64_t offset, int64_t bytes);
voxsmith_status voxsmith_invalidate(voxsmith_engine* engine, int64_t offset, int64_t bytes);
/* Ends any earlier run, clears the counters and takes the owner register. `had_weights` says
 * whether the ring still holds the model's. */
voxsmith_status voxsmith_begin(voxsmith_model* model, bool* had_weights);
/* One start, to done. `flags` are for the control register. */
voxsmith_status voxsmith_run_segment(voxsmith_model* model, const memory_regions* regions,
                                     const model_segment* segment, uint32_t flags);
/* Records that the ring holds the model's weights. */
void voxsmith_end(voxsmith_model* model);

/* model.c: finds room for regions->bytes beside the loaded models, and fills in the rest. */
voxsmith_status voxsmith_find_room(const voxsmith_model* model, memory_regions* regions);

#endif
