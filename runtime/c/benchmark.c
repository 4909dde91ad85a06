/* Measures DDR with the engine's own transfers. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { RUNS = 3 };

/* benchmark.bin. */
typedef struct {
  int64_t scratch_bytes;
  double peak_mb_per_s;
  double read_efficiency;
  double write_efficiency;
  double expected_read_mb_per_s;
  double expected_write_mb_per_s;
  double turnaround_cycles;
  int64_t instruction_bytes;
  uint8_t instructions[RUNS][ISA_INSTRUCTION_BYTES];
} benchmark_plan;

static voxsmith_status read_plan(const voxsmith_model* model, benchmark_plan* plan) {
  voxsmith_file file = {0};
  voxsmith_status status = voxsmith_read_file(model->engine, model->folder, "benchmark.bin", &file);
  if (status == VOXSMITH_OK && file.size == sizeof *plan) {
    memcpy(plan, file.bytes, sizeof *plan);
  }
  if (status == VOXSMITH_OK && (plan->scratch_bytes <= 0 || plan->scratch_bytes > INT32_MAX)) {
    status =
        voxsmith_fail(model->engine->error, VOXSMITH_BAD_BUNDLE,
                      "%s/benchmark.bin: it is malformed. Compile the model again.", model->folder);
  }
  free((void*)file.bytes);
  return status;
}

/* A long read, a long write, and a read of one beat at a time. */
static voxsmith_status time_runs(voxsmith_model* model, const benchmark_plan* plan,
                                 int64_t counters[RUNS][ISA_COUNTERS]) {
  // It has no owner, since it empties the ring.
  voxsmith_inference run = {.model = model, .segments_left = 1};
  run.regions[REGION_CONSTANTS].bytes = sizeof plan->instructions;
  run.regions[REGION_SCRATCH].bytes = plan->scratch_bytes;
  voxsmith_block block = {0};
  voxsmith_status status = voxsmith_claim(model, &block, run.regions, ISA_REGIONS);
  if (status == VOXSMITH_OK) {
    memcpy(run.regions[REGION_CONSTANTS].memory, plan->instructions, sizeof plan->instructions);
    status = voxsmith_flush(model->engine, run.regions[REGION_CONSTANTS], model->engine->error);
  }
  for (int index = 0; status == VOXSMITH_OK && index < RUNS; ++index) {
    const int queue = index == 1 ? QUEUE_STORE : QUEUE_LOAD;
    voxsmith_segment segment = {0};
    segment.offsets[queue] = index * ISA_INSTRUCTION_BYTES;
    segment.layers[queue].count = 1;
    voxsmith_inference timed = run;
    timed.segment = &segment;
    timed.flags = index == 2 ? CONTROL_SINGLE_BEAT : 0;
    voxsmith_enqueue(&timed);
    status = voxsmith_await(&timed);
    memcpy(counters[index], timed.counters, sizeof timed.counters);
  }
  voxsmith_release(model->engine, &block);
  return status;
}

/* A rate near the expected one may be the ports' limit, and then says only that the DRAM is at
 * least that fast. */
static double efficiency(double measured, double expected, double peak, double assumed) {
  const double share = fmin(measured / peak, 1);
  return measured < 0.95 * expected ? share : fmax(share, assumed);
}

typedef struct {
  const char* start;
  double value;
} board_key;

static void write_key(FILE* stream, board_key key) {
  // Whole numbers, since the program's locale may have a decimal comma.
  const long long fixed = llround(key.value * 10000);
  fprintf(stream, "%s%lld.%04lld\n", key.start, fixed / 10000, fixed % 10000);
}

static voxsmith_status write_board(voxsmith_model* model, const benchmark_plan* plan,
                                   const voxsmith_memory_speed* speed, const char* text,
                                   const char* path) {
  voxsmith_processor_speed processor;
  const voxsmith_status status = voxsmith_time_processor(model, &processor);
  if (status != VOXSMITH_OK) {
    return status;
  }
  const board_key keys[] = {
      {"read_efficiency = ", efficiency(speed->read_mb_per_s, plan->expected_read_mb_per_s,
                                        plan->peak_mb_per_s, plan->read_efficiency)},
      {"write_efficiency = ", efficiency(speed->write_mb_per_s, plan->expected_write_mb_per_s,
                                         plan->peak_mb_per_s, plan->write_efficiency)},
      {"read_latency_ns = ", speed->read_latency_ns}};
  const size_t count = sizeof keys / sizeof *keys;
  // The processor's costs end the file, unless it is one of release 0.1, which has none.
  const char* costs = strstr(text, "\nresize_ns = ");
  FILE* stream = fopen(path, "wx");
  while (stream != NULL && *text != '\0' && (costs == NULL || text < costs)) {
    size_t key = 0;
    while (key < count && strncmp(text, keys[key].start, strlen(keys[key].start)) != 0) {
      ++key;
    }
    const size_t length = strcspn(text, "\n");
    if (key < count) {
      write_key(stream, keys[key]);
    } else {
      fprintf(stream, "%.*s\n", (int)length, text);
    }
    text += length + (text[length] == '\n' ? 1 : 0);
  }
  if (stream != NULL) {
    write_key(stream, (board_key){"resize_ns = ", processor.resize_ns});
    write_key(stream, (board_key){"pack_ns = ", processor.pack_ns});
    write_key(stream, (board_key){"unpack_ns = ", processor.unpack_ns});
    fputs("measured = true\n", stream);
  }
  if (stream == NULL || fclose(stream) != 0) {
    return voxsmith_fail(model->engine->error, VOXSMITH_SYSTEM_ERROR,
                         "%s: %s. Name a new file to write.", path, strerror(errno));
  }
  return VOXSMITH_OK;
}

voxsmith_status voxsmith_benchmark(voxsmith_model* model, voxsmith_memory_speed* speed,
                                   const char* board_path) {
  benchmark_plan plan = {0};
  int64_t runs[RUNS][ISA_COUNTERS];
  voxsmith_status status = read_plan(model, &plan);
  if (status == VOXSMITH_OK) {
    status = time_runs(model, &plan, runs);
  }
  if (status != VOXSMITH_OK) {
    return status;
  }
  const double mhz = model->engine->clock_mhz;
  const double beat_cycles = (double)runs[2][COUNTER_CYCLES] / (double)runs[2][COUNTER_READ_BURSTS];
  speed->read_mb_per_s =
      mhz * (double)runs[0][COUNTER_READ_BYTES] / (double)runs[0][COUNTER_CYCLES];
  speed->write_mb_per_s =
      mhz * (double)runs[1][COUNTER_WRITE_BYTES] / (double)runs[1][COUNTER_CYCLES];
  speed->read_latency_ns = fmax(beat_cycles - plan.turnaround_cycles, 1) * 1000 / mhz;
  voxsmith_file board = {0};
  if (board_path != NULL) {
    status = voxsmith_read_file(model->engine, model->folder, "board.toml", &board);
  }
  if (board_path != NULL && status == VOXSMITH_OK) {
    status = write_board(model, &plan, speed, board.bytes, board_path);
  }
  free((void*)board.bytes);
  return status;
}
