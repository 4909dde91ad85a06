/* What the files that drive an engine share with each other, and with the simulators' Runner. */
#ifndef VOXSMITH_INTERNAL_H
#define VOXSMITH_INTERNAL_H

#include "bundle.h"
#include "frames.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { CACHE_ALIGNMENT = 128, POLL_NS = 1000000, SAMPLES_PER_MODEL = 2 };

/* A stretch of contiguous memory. */
typedef struct {
  uint8_t* memory;
  int64_t offset; /* From platform.memory_address. */
  int64_t bytes;
} voxsmith_span;

/* Memory that a model has claimed, unless it has no bytes. */
typedef struct voxsmith_block {
  voxsmith_span span;
  voxsmith_model* model;
  struct voxsmith_block* next;
} voxsmith_block;

/* One sample's way through the engine. */
typedef struct voxsmith_inference {
  voxsmith_model* model;
  struct voxsmith_inference* next;
  voxsmith_span regions[ISA_REGIONS];
  const voxsmith_segment* segment;
  int64_t segments_left; /* With that one; 0 once it is over, for better or worse. */
  uint32_t owner;        /* Even. It stands for the weights that this leaves in the ring. */
  uint32_t flags;        /* For the control register. */
  bool started;
  const int8_t* blank_answer; /* In the model's blanks, or NULL. */
  int64_t started_ns;         /* The segment's. */
  int64_t counters[ISA_COUNTERS];
  voxsmith_status status;
  char error[VOXSMITH_ERROR_BYTES];
} voxsmith_inference;

struct voxsmith_model {
  voxsmith_engine* engine;
  char* folder;
  voxsmith_program program;
  voxsmith_file golden;
  voxsmith_file blanks; /* Empty if the bundle has none. */
  voxsmith_file preprocessing;
  voxsmith_file class_names; /* Each ends in a zero byte. Empty if the bundle has none. */
  voxsmith_settings settings;
  /* One quantised sample each: every port's [C][D][H][W], one after the other. */
  int8_t* input_steps;
  int8_t* output_steps;
  voxsmith_block block;
  voxsmith_block second_block; /* The second inference's input and output, once it has run. */
  voxsmith_inference inferences[SAMPLES_PER_MODEL];
  int oldest;
  int submitted;
  bool has_stream;
  bool gives_logits;
  int state_count;      /* The last so many inputs and outputs, which the user does not see. */
  bool has_valid_state; /* If not, the next sample starts from zero. */
  int64_t timeout_ns;
  int64_t counters[ISA_COUNTERS]; /* Of the last inference that was waited for. */
};

static inline int64_t clamp(int64_t value, int64_t least, int64_t most) {
  return value < least ? least : value > most ? most : value;
}

static inline uint32_t read_register(const voxsmith_engine* engine, uint32_t offset) {
  return engine->platform.read_register(engine->platform.context, offset);
}

static inline void write_register(const voxsmith_engine* engine, uint32_t offset, uint32_t value) {
  engine->platform.write_register(engine->platform.context, offset, value);
}

static inline int64_t now(const voxsmith_engine* engine) {
  return engine->platform.now_ns(engine->platform.context);
}

static inline bool is_busy(const voxsmith_engine* engine) {
  return (read_register(engine, REG_STATUS) & STATUS_BUSY) != 0;
}

/* engine.c. An `error` is an engine's, or that of an inference which nobody waits for yet. */
__attribute__((format(printf, 3, 4))) voxsmith_status voxsmith_fail(char* error,
                                                                    voxsmith_status status,
                                                                    const char* format, ...);
/* voxsmith_open, but for measuring the clock. */
voxsmith_status voxsmith_attach(voxsmith_engine* engine, const voxsmith_platform* platform);
voxsmith_status voxsmith_stop(voxsmith_engine* engine, char* error);
voxsmith_status voxsmith_check_engine(const voxsmith_model* model);

static inline voxsmith_status voxsmith_out_of_memory(char* error) {
  return voxsmith_fail(error, VOXSMITH_NO_MEMORY, "the processor is out of memory.");
}

/* memory.c. What a region takes of the contiguous memory. */
int64_t voxsmith_region_room(int64_t bytes);
/* Finds room for `count` regions whose bytes are given, and fills in the rest of them. */
voxsmith_status voxsmith_claim(voxsmith_model* model, voxsmith_block* block, voxsmith_span* regions,
                               int count);
void voxsmith_release(voxsmith_engine* engine, voxsmith_block* block);
voxsmith_status voxsmith_flush(const voxsmith_engine* engine, voxsmith_span span, char* error);
voxsmith_status voxsmith_invalidate(const voxsmith_engine* engine, voxsmith_span span, char* error);

/* model.c */
voxsmith_status voxsmith_read_file(voxsmith_engine* engine, const char* folder, const char* name,
                                   voxsmith_file* file);
/* Gives an empty file if the bundle has none of that name. */
voxsmith_status voxsmith_read_optional_file(voxsmith_engine* engine, const char* folder,
                                            const char* name, voxsmith_file* file);
/* voxsmith_load from bytes, without a self-test or preprocessing. `folder` names it in errors. */
voxsmith_status voxsmith_load_program(voxsmith_engine* engine, const char* folder,
                                      voxsmith_file program, voxsmith_file constants,
                                      int state_count, voxsmith_model** model);
size_t voxsmith_total_elements(const voxsmith_placed_port* ports, int count);

/* prepare.c */
bool voxsmith_takes_pictures(const voxsmith_model* model, int input);
/* The most frames that any input takes. */
int64_t voxsmith_longest_clip(const voxsmith_model* model);
/* That they suit an input that takes pictures. */
voxsmith_status voxsmith_check_settings(const voxsmith_model* model, int input);

/* state.c. The bytes of the input region that the processor gives: all that precede the state. */
int64_t voxsmith_given_bytes(const voxsmith_model* model);
/* Whether the state lies in the output region as it does in the input region. */
bool voxsmith_state_lines_up(const voxsmith_model* model);
/* Lays both inferences' regions over two chains, which were claimed as the first's two regions. */
void voxsmith_link_chains(voxsmith_model* model);
void voxsmith_zero_state(const voxsmith_model* model, voxsmith_span input);
voxsmith_span voxsmith_part_of(voxsmith_span whole, int64_t start, int64_t bytes);

/* queue.c */
void voxsmith_enqueue(voxsmith_inference* inference);
/* Returns its status once it is over, with its error in the engine's. */
voxsmith_status voxsmith_await(voxsmith_inference* inference);
/* Long work calls this after so many values, so that the engine is not kept waiting. */
void voxsmith_keep_going(voxsmith_engine* engine, int64_t values);

/* inference.c: one inference, from model->input_steps to model->output_steps, state included. */
voxsmith_status voxsmith_run_steps(voxsmith_model* model);
/* Fails if it holds a sample or has a stream. */
voxsmith_status voxsmith_require_idle(const voxsmith_model* model);
/* The stored outputs for model->input_steps, if that is a blank window that has some. */
const int8_t* voxsmith_find_blank_answer(const voxsmith_model* model);
/* voxsmith_submit for the given bytes of the input region, to a model that holds no sample. */
voxsmith_status voxsmith_submit_packed(voxsmith_model* model, const uint8_t* packed,
                                       const int8_t* blank_answer);
/* voxsmith_wait in two halves, without its Softmax. `layout` may have fewer planes than the port,
 * from `steps` on. */
voxsmith_status voxsmith_wait_for_outputs(voxsmith_model* model, const int8_t** steps);
void voxsmith_finish_output(voxsmith_engine* engine, const voxsmith_placed_port* port,
                            const int8_t* steps, const voxsmith_layout* layout, float* values);

/* packing.c: between a port's [C][D][H][W] and its place in its region. */
void voxsmith_pack(voxsmith_engine* engine, const voxsmith_placed_port* port, const int8_t* steps,
                   uint8_t* region);
void voxsmith_unpack(voxsmith_engine* engine, const voxsmith_placed_port* port,
                     const uint8_t* region, int8_t* steps);

/* host_step.c: the one after the inference's current segment. */
voxsmith_status voxsmith_take_host_step(voxsmith_inference* inference);

#ifdef __cplusplus
}
#endif

#endif
