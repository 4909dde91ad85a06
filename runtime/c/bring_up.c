/* Takes a board through its checks, and writes down what it finds. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "patterns.h"
#include "voxsmith_bring_up.h"

/* Beyond this, the board file does not describe the board. */
static const double kSlowestShare = 1.1;

typedef struct {
  const voxsmith_bring_up_options* options;
  FILE* report;
  voxsmith_engine* engine;
  voxsmith_model* model;
  voxsmith_file patterns; /* Empty in a bundle from before there were any. */
} session;

/* Each piece is written at once, so that a board that freezes shows in which step. */
__attribute__((format(printf, 2, 3))) static void say(const session* board, const char* format,
                                                      ...) {
  FILE* streams[] = {board->report, board->options->prints ? stdout : NULL};
  for (int index = 0; index < 2; ++index) {
    if (streams[index] != NULL) {
      va_list arguments;
      va_start(arguments, format);
      vfprintf(streams[index], format, arguments);
      va_end(arguments);
      fflush(streams[index]);
    }
  }
}

static void quote_line(const session* board, const char* label, const char* path,
                       const char* start) {
  FILE* file = fopen(path, "r");
  char line[256];
  while (file != NULL && fgets(line, sizeof line, file) != NULL) {
    if (strncmp(line, start, strlen(start)) == 0) {
      const char* value = line + strlen(start) + strspn(line + strlen(start), " ");
      say(board, "%-10s %.*s\n", label, (int)strcspn(value, "\n"), value);
      break;
    }
  }
  if (file != NULL) {
    fclose(file);
  }
}

static bool begin_report(session* board) {
  board->report = fopen(board->options->report_path, "a");
  if (board->report == NULL) {
    return false;
  }
  say(board, "Voxsmith bring-up, instruction set %d\n", ISA_VERSION);
  quote_line(board, "machine", "/proc/device-tree/model", "");
  quote_line(board, "Linux", "/proc/sys/kernel/osrelease", "");
  quote_line(board, "free CMA", "/proc/meminfo", "CmaFree:");
  return true;
}

static voxsmith_status try_registers(session* board) {
  voxsmith_engine* engine = board->engine;
  const voxsmith_engine given = *engine;
  const voxsmith_status status = voxsmith_open(engine, &given.platform);
  engine->allocate = given.allocate;
  engine->release = given.release;
  if (status != VOXSMITH_OK) {
    return status;
  }
  // Each bit alone, and then none, which leaves the ring without an owner.
  for (int bit = 0; bit <= 32; ++bit) {
    const uint32_t written = (uint32_t)(UINT64_C(1) << bit);
    write_register(engine, REG_OWNER, written);
    const uint32_t found = read_register(engine, REG_OWNER);
    if (found != written) {
      return voxsmith_fail(engine->error, VOXSMITH_SELF_TEST_FAILED,
                           "a register that was given 0x%08" PRIx32 " holds 0x%08" PRIx32
                           ". Check the width of the processor's master port, and that the "
                           "engine is out of reset.",
                           written, found);
    }
  }
  say(board, "ok: %" PRIu32 " lanes, %" PRIu32 " buffer words, %" PRIu32 " ring entries\n",
      read_register(engine, REG_LANES), read_register(engine, REG_BUFFER_WORDS),
      read_register(engine, REG_RING_ENTRIES));
  return VOXSMITH_OK;
}

static voxsmith_status try_bundle(session* board) {
  const char* folder = board->options->bundle;
  board->engine->any_clock = true;  // The clock has a step of its own.
  voxsmith_status status = voxsmith_load(board->engine, folder, &board->model);
  board->engine->any_clock = false;
  if (status == VOXSMITH_OK) {
    status = voxsmith_read_optional_file(board->engine, folder, "patterns.bin", &board->patterns);
  }
  if (status == VOXSMITH_OK) {
    const voxsmith_span memory = board->model->block.span;
    say(board, "ok: %" PRId64 " bytes at 0x%" PRIx64 "\n", memory.bytes,
        board->engine->platform.memory_address + (uint64_t)memory.offset);
  }
  return status;
}

static voxsmith_status try_clock(session* board) {
  const voxsmith_status status = voxsmith_check_engine(board->model);
  if (status == VOXSMITH_OK) {
    say(board, "ok: %.1f MHz\n", board->engine->clock_mhz);
  }
  return status;
}

static voxsmith_status ok_unless(const session* board, voxsmith_status status) {
  if (status == VOXSMITH_OK) {
    say(board, "ok\n");
  }
  return status;
}

static voxsmith_status try_cache(session* board) {
  return ok_unless(board, voxsmith_try_cache(board->model));
}

static voxsmith_status try_patterns(const session* board, voxsmith_pattern first,
                                    voxsmith_pattern last) {
  if (board->patterns.size == 0) {
    say(board, "not tried: the bundle has no test patterns. Compile the model again\n");
    return VOXSMITH_OK;
  }
  voxsmith_status status = VOXSMITH_OK;
  for (voxsmith_pattern which = first; status == VOXSMITH_OK && which <= last; ++which) {
    status = voxsmith_try_pattern(board->model, board->patterns, which);
  }
  return ok_unless(board, status);
}

static voxsmith_status try_self_test(session* board) {
  // The second run is the steady state.
  const voxsmith_status status = voxsmith_self_test(board->model);
  return ok_unless(board, status == VOXSMITH_OK ? voxsmith_self_test(board->model) : status);
}

static voxsmith_status time_ddr(session* board) {
  voxsmith_memory_speed speed;
  const voxsmith_status status =
      voxsmith_benchmark(board->model, &speed, board->options->board_path);
  if (status == VOXSMITH_OK) {
    say(board, "reads %.0f MB/s, writes %.0f MB/s, latency %.0f ns\n", speed.read_mb_per_s,
        speed.write_mb_per_s, speed.read_latency_ns);
  }
  return status;
}

/* A slow board still gives right answers, so it is no failure. */
static voxsmith_status compare_time(session* board) {
  const voxsmith_program* program = &board->model->program;
  const int64_t cycles = voxsmith_last_counters(board->model).cycles;
  say(board, "%" PRId64 " cycles, %.3f ms", cycles,
      (double)cycles / board->engine->clock_mhz / 1000);
  if (program->predicted_cycles > 0) {
    const double share = (double)cycles / (double)program->predicted_cycles;
    say(board, "; %.1f%% of the predicted %" PRId64 "%s", 100 * share, program->predicted_cycles,
        program->segment_count > 1 ? ", which also counts the host steps" : "");
    if (share > kSlowestShare) {
      say(board,
          ". SLOW: stop whatever else uses DDR, or name a new board file in this command and "
          "compile with that");
    }
  }
  say(board, "\n");
  return VOXSMITH_OK;
}

/* A step either has a function to take it, or runs the patterns from `first` to `last`. */
static const struct step {
  const char* name;
  voxsmith_status (*take)(session*);
  voxsmith_pattern first;
  voxsmith_pattern last;
} kSteps[] = {{"registers", .take = try_registers},
              {"bundle", .take = try_bundle},
              {"clock", .take = try_clock},
              {"cache", .take = try_cache},
              {"DDR", .first = PATTERN_DDR, .last = PATTERN_DDR},
              {"buffer", .first = PATTERN_BUFFER, .last = PATTERN_BUFFER},
              {"lanes", .first = PATTERN_LANES, .last = PATTERN_TABLES},
              {"ring", .first = PATTERN_RING, .last = PATTERN_INVERTED_RING},
              {"norms", .first = PATTERN_CHANNELS, .last = PATTERN_CHANNELS},
              {"self-test", .take = try_self_test},
              {"DDR speed", .take = time_ddr},
              {"time", .take = compare_time}};

voxsmith_status voxsmith_bring_up(voxsmith_engine* engine,
                                  const voxsmith_bring_up_options* options) {
  session board = {.options = options, .engine = engine};
  if (!begin_report(&board)) {
    return voxsmith_fail(engine->error, VOXSMITH_SYSTEM_ERROR,
                         "%s: %s. Run this in a folder that you can write to.",
                         options->report_path, strerror(errno));
  }
  voxsmith_status status = VOXSMITH_OK;
  for (size_t index = 0; status == VOXSMITH_OK && index < sizeof kSteps / sizeof *kSteps; ++index) {
    const struct step* step = &kSteps[index];
    say(&board, "%-10s ", step->name);
    status =
        step->take != NULL ? step->take(&board) : try_patterns(&board, step->first, step->last);
  }
  if (status == VOXSMITH_OK) {
    say(&board, "The board works.\n\n");
  } else {
    say(&board, "WRONG: %s\n\n", engine->error);
  }
  free((void*)board.patterns.bytes);
  voxsmith_unload(board.model);
  fclose(board.report);
  return status;
}

void voxsmith_report_no_platform(const voxsmith_bring_up_options* options, const char* error) {
  session board = {.options = options};
  const bool has_report = begin_report(&board);
  say(&board, "%-10s WRONG: %s\n\n", "devices", error);
  if (has_report) {
    fclose(board.report);
  }
}
