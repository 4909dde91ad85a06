/* Everything that touches the registers. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "internal.h"

static const int64_t kPollNs = 1000000;
static const int64_t kAbortNs = 100000000;
static const int64_t kClockWindowNs = 20000000;
static const double kClockTolerance = 0.02;
/* Set in the owner register during an inference: the ring is nobody's, and a reset will show. */
static const uint32_t kRunning = 1;

voxsmith_status voxsmith_fail(voxsmith_engine* engine, voxsmith_status status, const char* format,
                              ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(engine->error, sizeof engine->error, format, arguments);
  va_end(arguments);
  return status;
}

static uint32_t get(const voxsmith_engine* engine, uint32_t offset) {
  return engine->platform.read_register(engine->platform.context, offset);
}

static void set(const voxsmith_engine* engine, uint32_t offset, uint32_t value) {
  engine->platform.write_register(engine->platform.context, offset, value);
}

static int64_t now(const voxsmith_engine* engine) {
  return engine->platform.now_ns(engine->platform.context);
}

static bool is_busy(const voxsmith_engine* engine) {
  return (get(engine, REG_STATUS) & STATUS_BUSY) != 0;
}

static bool wait_until_idle(const voxsmith_engine* engine, int64_t nanoseconds) {
  const int64_t deadline = now(engine) + nanoseconds;
  while (is_busy(engine)) {
    if (now(engine) > deadline) {
      // This thread may have been kept waiting since it last looked.
      return !is_busy(engine);
    }
    engine->platform.wait_ns(engine->platform.context, kPollNs);
  }
  return true;
}

static voxsmith_status stop(voxsmith_engine* engine) {
  if (is_busy(engine)) {
    set(engine, REG_CONTROL, CONTROL_ABORT);
    if (!wait_until_idle(engine, kAbortNs)) {
      return voxsmith_fail(engine, VOXSMITH_STUCK,
                           "the engine ignores an abort: its bus does not answer. Check the "
                           "design's memory ports, and load the bitstream again.");
    }
  }
  set(engine, REG_CONTROL, CONTROL_ACKNOWLEDGE);
  return VOXSMITH_OK;
}

typedef struct {
  int64_t time;
  uint32_t ticks;
} clock_reading;

/* Of several tries, the one that was least held up. */
static clock_reading read_clock(const voxsmith_engine* engine) {
  clock_reading best = {0, 0};
  int64_t shortest = INT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const int64_t before = now(engine);
    const uint32_t ticks = get(engine, REG_TICKS);
    const int64_t taken = now(engine) - before;
    if (taken < shortest) {
      shortest = taken;
      best = (clock_reading){before + taken / 2, ticks};
    }
  }
  return best;
}

static double measure_clock_mhz(const voxsmith_engine* engine) {
  const clock_reading first = read_clock(engine);
  while (now(engine) - first.time < kClockWindowNs) {
    engine->platform.wait_ns(engine->platform.context, kPollNs);
  }
  const clock_reading last = read_clock(engine);
  return 1000 * (double)(uint32_t)(last.ticks - first.ticks) / (double)(last.time - first.time);
}

voxsmith_status voxsmith_open(voxsmith_engine* engine, const voxsmith_platform* platform) {
  *engine = (voxsmith_engine){.platform = *platform};
  if (get(engine, REG_MAGIC) != ISA_MAGIC) {
    return voxsmith_fail(engine, VOXSMITH_WRONG_ENGINE,
                         "these registers are not a Voxsmith engine's. Load its bitstream, and "
                         "check the device's name and address.");
  }
  if (get(engine, REG_VERSION) != ISA_VERSION) {
    return voxsmith_fail(engine, VOXSMITH_WRONG_ENGINE,
                         "the engine's version is %" PRIu32
                         ", and this driver's %d. Take both from one release.",
                         get(engine, REG_VERSION), ISA_VERSION);
  }
  if (platform->memory_address % CACHE_ALIGNMENT != 0) {
    return voxsmith_fail(engine, VOXSMITH_NO_MEMORY,
                         "the contiguous memory is not aligned. Start it on a page.");
  }
  const voxsmith_status status = stop(engine);
  engine->clock_mhz = measure_clock_mhz(engine);
  return status;
}

voxsmith_status voxsmith_check_engine(const voxsmith_model* model) {
  voxsmith_engine* engine = model->engine;
  const struct {
    const char* name;
    uint32_t offset;
    int64_t wanted;
  } sizes[] = {{"lanes", REG_LANES, model->lanes},
               {"buffer_words", REG_BUFFER_WORDS, model->buffer_words},
               {"ring_entries", REG_RING_ENTRIES, model->ring_entries}};
  for (size_t index = 0; index < sizeof sizes / sizeof *sizes; ++index) {
    const uint32_t found = get(engine, sizes[index].offset);
    if (found != sizes[index].wanted) {
      return voxsmith_fail(engine, VOXSMITH_WRONG_ENGINE,
                           "%s: the bundle is for another engine: it needs %s %" PRId64
                           ", and this one has %" PRIu32
                           ". Compile the model with this bitstream's board file.",
                           model->folder, sizes[index].name, sizes[index].wanted, found);
    }
  }
  const double wanted_mhz = (double)model->clock_hz / 1e6;
  if (!engine->any_clock && fabs(engine->clock_mhz / wanted_mhz - 1) > kClockTolerance) {
    return voxsmith_fail(engine, VOXSMITH_WRONG_CLOCK,
                         "%s: the bundle is for %.1f MHz, and the engine runs at %.1f MHz. Set the "
                         "fabric clock, compile with --clock-mhz, or allow any clock.",
                         model->folder, wanted_mhz, engine->clock_mhz);
  }
  return VOXSMITH_OK;
}

static voxsmith_status keep_cache(voxsmith_engine* engine, bool (*action)(void*, size_t, size_t),
                                  int64_t offset, int64_t bytes) {
  const int64_t first = offset / CACHE_ALIGNMENT * CACHE_ALIGNMENT;
  const int64_t size = round_up(offset + bytes, CACHE_ALIGNMENT) - first;
  if (size > 0 && !action(engine->platform.context, (size_t)first, (size_t)size)) {
    return voxsmith_fail(engine, VOXSMITH_SYSTEM_ERROR,
                         "the cache could not be flushed or invalidated. Check the contiguous "
                         "buffer's driver.");
  }
  return VOXSMITH_OK;
}

voxsmith_status voxsmith_flush(voxsmith_engine* engine, int64_t offset, int64_t bytes) {
  return keep_cache(engine, engine->platform.flush, offset, bytes);
}

voxsmith_status voxsmith_invalidate(voxsmith_engine* engine, int64_t offset, int64_t bytes) {
  return keep_cache(engine, engine->platform.invalidate, offset, bytes);
}

voxsmith_status voxsmith_begin(voxsmith_model* model, bool* had_weights) {
  const voxsmith_status status = stop(model->engine);
  *had_weights = get(model->engine, REG_OWNER) == model->owner;
  set(model->engine, REG_OWNER, model->owner | kRunning);
  set(model->engine, REG_INTERRUPT_ENABLE, 1);
  model->counters = (voxsmith_counters){0};
  return status;
}

void voxsmith_end(voxsmith_model* model) {
  set(model->engine, REG_OWNER, model->owner);
}

static uint32_t queue_length(const model_segment* segment, int queue, uint32_t flags) {
  const bool kept = queue == QUEUE_WEIGHTS && (flags & CONTROL_KEEP_WEIGHTS) != 0;
  return kept ? 0 : (uint32_t)segment->layers[queue].count;
}

/* Queues run ahead of each other: this is the earliest layer that any has not finished. */
static const char* current_layer(const voxsmith_model* model, const model_segment* segment,
                                 uint32_t flags) {
  int64_t earliest = model->layer_count;
  for (int queue = 0; queue < ISA_QUEUES; ++queue) {
    const uint32_t done = get(model->engine, REG_QUEUE_DONE + queue * ISA_GROUP_STRIDE);
    const int64_t* layers = segment->layers[queue].values;
    if (layers != NULL && done < queue_length(segment, queue, flags) && layers[done] < earliest) {
      earliest = layers[done];
    }
  }
  return earliest < model->layer_count ? model->layer_names[earliest] : "(none)";
}

static const char* describe_fault(uint32_t fault) {
  switch (fault) {
    case FAULT_BUS_ERROR:
      return "a bus error (is the contiguous memory within its ports' address range?)";
    case FAULT_ILLEGAL_INSTRUCTION:
      return "an illegal instruction (has the contiguous memory been overwritten?)";
    case FAULT_OUTSIDE_REGION:
      return "an address outside the bundle's regions";
    default:
      return "an abort (is another program using it?)";
  }
}

static int64_t counter(const voxsmith_engine* engine, int index) {
  const uint32_t offset = REG_COUNTERS + index * ISA_COUNTER_STRIDE;
  return (int64_t)((uint64_t)get(engine, offset + 4) << 32 | get(engine, offset));
}

static voxsmith_status check_no_reset(const voxsmith_model* model) {
  return get(model->engine, REG_OWNER) == (model->owner | kRunning)
             ? VOXSMITH_OK
             : voxsmith_fail(model->engine, VOXSMITH_RESET,
                             "%s: the engine was reset in mid-run, or another program took it. "
                             "Run the sample again.",
                             model->folder);
}

static voxsmith_status finish(voxsmith_model* model, const model_segment* segment, uint32_t flags) {
  voxsmith_engine* engine = model->engine;
  if (!wait_until_idle(engine, model->timeout_ns)) {
    const char* layer = current_layer(model, segment, flags);
    const bool stopped = stop(engine) == VOXSMITH_OK;
    return voxsmith_fail(engine, stopped ? VOXSMITH_TIMEOUT : VOXSMITH_STUCK,
                         "%s: the engine timed out after %g s in layer '%s'%s.", model->folder,
                         (double)model->timeout_ns / 1e9, layer,
                         stopped ? "" : ", and ignores an abort. Load the bitstream again");
  }
  const uint32_t fault = get(engine, REG_FAULT);
  set(engine, REG_CONTROL, CONTROL_ACKNOWLEDGE);
  if (fault != 0) {
    return voxsmith_fail(engine, VOXSMITH_FAULT, "%s: the engine stopped in layer '%s' on %s.",
                         model->folder, current_layer(model, segment, flags),
                         describe_fault(fault));
  }
  model->counters.cycles += counter(engine, COUNTER_CYCLES);
  model->counters.read_bytes += counter(engine, COUNTER_READ_BYTES);
  model->counters.write_bytes += counter(engine, COUNTER_WRITE_BYTES);
  model->counters.weight_bytes += counter(engine, COUNTER_WEIGHT_BYTES);
  model->counters.read_bursts += counter(engine, COUNTER_READ_BURSTS);
  return check_no_reset(model);
}

voxsmith_status voxsmith_run_segment(voxsmith_model* model, const memory_regions* regions,
                                     const model_segment* segment, uint32_t flags) {
  const voxsmith_engine* engine = model->engine;
  for (int region = 0; region < ISA_REGIONS; ++region) {
    const uint64_t base = engine->platform.memory_address + (uint64_t)regions->start[region];
    const uint32_t group = region * ISA_GROUP_STRIDE;
    set(engine, REG_REGION_BASE + group, (uint32_t)base);
    set(engine, REG_REGION_BASE + group + 4, (uint32_t)(base >> 32));
    set(engine, REG_REGION_SIZE + group, (uint32_t)regions->bytes[region]);
  }
  for (int queue = 0; queue < ISA_QUEUES; ++queue) {
    set(engine, REG_QUEUE_OFFSET + queue * ISA_GROUP_STRIDE, (uint32_t)segment->offsets[queue]);
    set(engine, REG_QUEUE_LENGTH + queue * ISA_GROUP_STRIDE, queue_length(segment, queue, flags));
  }
  // A reset among those writes could have left a region at address 0.
  const voxsmith_status status = check_no_reset(model);
  if (status != VOXSMITH_OK) {
    return status;
  }
  set(engine, REG_CONTROL, CONTROL_START | flags);
  return finish(model, segment, flags);
}
