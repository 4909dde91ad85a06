/* Takes submitted inferences through the engine, one segment at a time. The engine is idle from
 * the end of one to the start of the next, so as few registers as possible are touched between. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

/* Set in the owner register during an inference: the ring is nobody's, and a reset will show. */
static const uint32_t kRunning = 1;
static const int64_t kShortestPollNs = 1000;
static const int64_t kValuesBetweenPolls = 16384;
/* No counter passes 32 bits in so few cycles: that would take 4 KB of traffic in each. */
static const int64_t kShortSegmentCycles = 1 << 20;
static const char* const kQueueNames[] = ISA_QUEUE_NAMES;

_Static_assert(REG_COUNTERS <= sizeof((voxsmith_engine*)0)->registers, "all can be remembered");

/* Writes a register unless it is known to hold the value. */
static void update(voxsmith_engine* engine, uint32_t offset, uint32_t value) {
  const uint64_t bit = UINT64_C(1) << (offset / 4);
  if ((engine->known_registers & bit) == 0 || engine->registers[offset / 4] != value) {
    write_register(engine, offset, value);
    engine->registers[offset / 4] = value;
    engine->known_registers |= bit;
  }
}

static uint32_t queue_length(const voxsmith_inference* run, int queue) {
  const bool kept = queue == QUEUE_WEIGHTS && (run->flags & CONTROL_KEEP_WEIGHTS) != 0;
  return kept ? 0 : (uint32_t)run->segment->layers[queue].count;
}

static voxsmith_status check_no_reset(voxsmith_inference* run) {
  return read_register(run->model->engine, REG_OWNER) == (run->owner | kRunning)
             ? VOXSMITH_OK
             : voxsmith_fail(run->error, VOXSMITH_RESET,
                             "%s: the engine was reset in mid-run, or another program took it. "
                             "Run the sample again.",
                             run->model->folder);
}

static voxsmith_status start_segment(voxsmith_inference* run) {
  voxsmith_engine* engine = run->model->engine;
  for (int region = 0; region < ISA_REGIONS; ++region) {
    const uint64_t base = engine->platform.memory_address + (uint64_t)run->regions[region].offset;
    const uint32_t group = region * ISA_GROUP_STRIDE;
    update(engine, REG_REGION_BASE + group, (uint32_t)base);
    update(engine, REG_REGION_BASE + group + 4, (uint32_t)(base >> 32));
    update(engine, REG_REGION_SIZE + group, (uint32_t)run->regions[region].bytes);
  }
  for (int queue = 0; queue < ISA_QUEUES; ++queue) {
    const uint32_t group = queue * ISA_GROUP_STRIDE;
    update(engine, REG_QUEUE_OFFSET + group, (uint32_t)run->segment->offsets[queue]);
    update(engine, REG_QUEUE_LENGTH + group, queue_length(run, queue));
  }
  // A reset among those writes could have left a region at address 0.
  const voxsmith_status status = check_no_reset(run);
  if (status == VOXSMITH_OK) {
    write_register(engine, REG_CONTROL, CONTROL_START | run->flags);
    run->started_ns = now(engine);
  }
  return status;
}

static voxsmith_status begin(voxsmith_inference* run) {
  voxsmith_engine* engine = run->model->engine;
  run->started = true;
  uint32_t last_owner = engine->registers[REG_OWNER / 4] & ~kRunning;
  // Unless it follows straight on from a good one, anything may have happened to the engine.
  if (engine->known_registers == 0) {
    const voxsmith_status status = voxsmith_stop(engine, run->error);
    if (status != VOXSMITH_OK) {
      return status;
    }
    last_owner = read_register(engine, REG_OWNER);
    write_register(engine, REG_INTERRUPT_ENABLE, 1);
  }
  if (last_owner != run->owner) {
    run->flags &= ~(uint32_t)CONTROL_KEEP_WEIGHTS;
  }
  update(engine, REG_OWNER, run->owner | kRunning);
  return start_segment(run);
}

/* Queues run ahead of each other: this gives the earliest layer that any has not finished, and
 * lists where each one is. */
static const char* locate(const voxsmith_inference* run, char* queues, size_t bytes) {
  const voxsmith_program* program = &run->model->program;
  int64_t earliest = program->layer_count;
  queues[0] = '\0';
  for (int queue = 0; queue < ISA_QUEUES; ++queue) {
    const uint32_t done =
        read_register(run->model->engine, REG_QUEUE_DONE + queue * ISA_GROUP_STRIDE);
    const int64_t* layers = run->segment->layers[queue].values;
    if (layers != NULL && done < queue_length(run, queue)) {
      earliest = layers[done] < earliest ? layers[done] : earliest;
      const size_t used = strlen(queues);
      snprintf(queues + used, bytes - used, "%s %s instruction %" PRIu32 " of '%s'",
               used > 0 ? "," : ", at", kQueueNames[queue], done,
               program->layers[layers[done]].name);
    }
  }
  return earliest < program->layer_count ? program->layers[earliest].name : "(none)";
}

static voxsmith_status time_out(voxsmith_inference* run) {
  char queues[VOXSMITH_ERROR_BYTES / 2];
  const char* layer = locate(run, queues, sizeof queues);
  const bool stopped = voxsmith_stop(run->model->engine, run->error) == VOXSMITH_OK;
  return voxsmith_fail(run->error, stopped ? VOXSMITH_TIMEOUT : VOXSMITH_STUCK,
                       "%s: the engine timed out after %g s in layer '%s'%s%s.", run->model->folder,
                       voxsmith_timeout(run->model), layer, queues,
                       stopped ? "" : ", and ignores an abort. Load the bitstream again");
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

static int64_t read_counter(const voxsmith_engine* engine, int counter, bool may_pass_32_bits) {
  const uint32_t offset = REG_COUNTERS + counter * ISA_COUNTER_STRIDE;
  const uint64_t low = read_register(engine, offset);
  const uint64_t high = may_pass_32_bits ? read_register(engine, offset + 4) : 0;
  return (int64_t)(high << 32 | low);
}

static void add_counters(voxsmith_inference* run) {
  const voxsmith_engine* engine = run->model->engine;
  const uint32_t public_ones = 1 << COUNTER_READ_BYTES | 1 << COUNTER_WRITE_BYTES |
                               1 << COUNTER_WEIGHT_BYTES | 1 << COUNTER_READ_BURSTS;
  const int64_t cycles = read_counter(engine, COUNTER_CYCLES, true);
  run->counters[COUNTER_CYCLES] += cycles;
  for (int counter = 0; counter < ISA_COUNTERS; ++counter) {
    if (counter != COUNTER_CYCLES &&
        (engine->reads_all_counters || (public_ones >> counter & 1) != 0)) {
      run->counters[counter] += read_counter(engine, counter, cycles > kShortSegmentCycles);
    }
  }
}

/* Takes the host step after a segment that has ended, and starts the next. */
static voxsmith_status finish_segment(voxsmith_inference* run) {
  const uint32_t fault = read_register(run->model->engine, REG_FAULT);
  if (fault != FAULT_NONE) {
    char queues[VOXSMITH_ERROR_BYTES / 2];
    const char* layer = locate(run, queues, sizeof queues);
    return voxsmith_fail(run->error, VOXSMITH_FAULT,
                         "%s: the engine stopped in layer '%s' on %s%s.", run->model->folder, layer,
                         describe_fault(fault), queues);
  }
  add_counters(run);
  voxsmith_status status = check_no_reset(run);
  if (status == VOXSMITH_OK && run->segment->has_step) {
    status = voxsmith_take_host_step(run);
  }
  ++run->segment;
  return status == VOXSMITH_OK && --run->segments_left > 0 ? start_segment(run) : status;
}

static void retire(voxsmith_inference* run) {
  voxsmith_engine* engine = run->model->engine;
  engine->queue = run->next;
  run->segments_left = 0;
  if (run->status == VOXSMITH_OK && engine->queue != NULL) {
    return;
  }
  // After a failure the owner stays marked, so that the weights are fetched again.
  if (run->status == VOXSMITH_OK) {
    write_register(engine, REG_OWNER, run->owner);
  }
  write_register(engine, REG_CONTROL, CONTROL_ACKNOWLEDGE);
  engine->known_registers = 0;
}

/* Does all that can be done without waiting for the engine. */
static void advance(voxsmith_engine* engine) {
  engine->values_since_poll = 0;
  while (engine->queue != NULL) {
    voxsmith_inference* run = engine->queue;
    if (!run->started) {
      run->status = begin(run);
    } else if (!is_busy(engine)) {
      run->status = finish_segment(run);
    } else if (now(engine) - run->started_ns <= run->model->timeout_ns) {
      return;
    } else if (is_busy(engine)) {  // This thread may have been kept waiting since it last looked.
      run->status = time_out(run);
    }
    if (run->status != VOXSMITH_OK || run->segments_left == 0) {
      retire(run);
    }
  }
}

void voxsmith_enqueue(voxsmith_inference* inference) {
  voxsmith_engine* engine = inference->model->engine;
  voxsmith_inference** link = &engine->queue;
  while (*link != NULL) {
    link = &(*link)->next;
  }
  inference->next = NULL;
  *link = inference;
  advance(engine);
}

voxsmith_status voxsmith_await(voxsmith_inference* inference) {
  voxsmith_engine* engine = inference->model->engine;
  for (advance(engine); inference->segments_left > 0; advance(engine)) {
    // Without an interrupt, the next sample starts one pause late: keep that under 1% of this one.
    const voxsmith_inference* running = engine->queue;
    const int64_t pause =
        running->next != NULL ? (now(engine) - running->started_ns) / 128 : POLL_NS;
    engine->platform.wait_ns(engine->platform.context, clamp(pause, kShortestPollNs, POLL_NS));
  }
  if (inference->status != VOXSMITH_OK) {
    memcpy(engine->error, inference->error, sizeof engine->error);
  }
  return inference->status;
}

void voxsmith_keep_going(voxsmith_engine* engine, int64_t values) {
  engine->values_since_poll += values;
  if (engine->values_since_poll >= kValuesBetweenPolls) {
    advance(engine);
  }
}

bool voxsmith_poll(voxsmith_model* model) {
  advance(model->engine);
  return model->submitted == 0 || model->inferences[model->oldest].segments_left == 0;
}

int voxsmith_submitted(const voxsmith_model* model) {
  return model->submitted;
}

void voxsmith_cancel(voxsmith_model* model) {
  voxsmith_engine* engine = model->engine;
  model->has_valid_state &= model->submitted == 0;
  model->submitted = 0;
  for (voxsmith_inference** link = &engine->queue; *link != NULL;) {
    if ((*link)->model == model) {
      *link = (*link)->next;
    } else {
      link = &(*link)->next;
    }
  }
  if (engine->queue == NULL || !engine->queue->started) {
    voxsmith_stop(engine, engine->error);
  }
  advance(engine);
}
