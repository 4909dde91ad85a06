#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "voxsmith_linux.h"

enum { REGISTER_BYTES = 4096, DMA_TO_DEVICE = 1, DMA_FROM_DEVICE = 2 };
static const int64_t kSleepWithoutInterruptNs = 50000;

/* Orders memory against the device, which C's own fences do not promise. */
static void barrier(void) {
#if defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
  __asm__ volatile("dsb sy" ::: "memory");
#else
  __sync_synchronize();
#endif
}

static uint32_t read_register(void* context, uint32_t offset) {
  const uint32_t value = ((voxsmith_linux*)context)->registers[offset / 4];
  barrier();
  return value;
}

static void write_register(void* context, uint32_t offset, uint32_t value) {
  barrier();
  ((voxsmith_linux*)context)->registers[offset / 4] = value;
}

/* u-dma-buf takes the offset, the size, the direction and a 1 as one hexadecimal number. */
static bool sync_range(int file, size_t offset, size_t bytes, uint32_t direction) {
  char command[24];
  const int length = snprintf(command, sizeof command, "0x%08" PRIX32 "%08" PRIX32,
                              (uint32_t)offset, (uint32_t)bytes | direction << 2 | 1);
  return pwrite(file, command, (size_t)length, 0) == length;
}

static bool flush(void* context, size_t offset, size_t bytes) {
  return sync_range(((voxsmith_linux*)context)->sync_for_device, offset, bytes, DMA_TO_DEVICE);
}

static bool invalidate(void* context, size_t offset, size_t bytes) {
  return sync_range(((voxsmith_linux*)context)->sync_for_cpu, offset, bytes, DMA_FROM_DEVICE);
}

static int64_t now_ns(void* context) {
  (void)context;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void wait_ns(void* context, int64_t nanoseconds) {
  voxsmith_linux* system = context;
  // Writing 1 unmasks the interrupt, and fails if the device has none. The line is a level, so one
  // that rose before this is not lost.
  uint32_t word = 1;
  system->has_interrupt =
      system->has_interrupt && write(system->uio, &word, sizeof word) == sizeof word;
  if (!system->has_interrupt && nanoseconds > kSleepWithoutInterruptNs) {
    nanoseconds = kSleepWithoutInterruptNs;
  }
  const struct timespec limit = {(time_t)(nanoseconds / 1000000000),
                                 (long)(nanoseconds % 1000000000)};
  struct pollfd event = {.fd = system->has_interrupt ? system->uio : -1, .events = POLLIN};
  if (ppoll(&event, 1, &limit, NULL) > 0) {
    system->has_interrupt = read(system->uio, &word, sizeof word) == sizeof word;
  }
}

static bool fail(voxsmith_linux* system, const char* subject, const char* remedy) {
  snprintf(system->error, sizeof system->error, "%.256s: %s. %s.", subject, strerror(errno),
           remedy);
  return false;
}

static bool open_file(voxsmith_linux* system, const char* folder, const char* name, int flags,
                      int* file) {
  char path[1024];
  snprintf(path, sizeof path, "%.600s/%.255s", folder, name);
  *file = open(path, flags | O_CLOEXEC);
  return *file >= 0 ||
         fail(system, path, "Check the name, its permissions, and that its driver is loaded");
}

static bool read_number(voxsmith_linux* system, const char* folder, const char* name,
                        uint64_t* value) {
  int file = -1;
  char text[32] = {0};
  if (!open_file(system, folder, name, O_RDONLY, &file)) {
    return false;
  }
  const bool has_text = read(file, text, sizeof text - 1) > 0;
  close(file);
  *value = strtoull(text, NULL, 0);
  return has_text || fail(system, folder, "Check the buffer's driver");
}

static bool open_registers(voxsmith_linux* system, const char* devices, const char* uio) {
  if (!open_file(system, devices, uio, O_RDWR, &system->uio)) {
    return false;
  }
  if (flock(system->uio, LOCK_EX | LOCK_NB) != 0) {
    return fail(system, uio, "Another program has the engine: stop it first");
  }
  void* mapped = mmap(NULL, REGISTER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, system->uio, 0);
  system->registers = mapped != MAP_FAILED ? mapped : NULL;
  return mapped != MAP_FAILED || fail(system, uio, "Check the device tree's reg property");
}

static bool open_memory(voxsmith_linux* system, const char* devices, const char* attributes,
                        const char* buffer) {
  voxsmith_platform* platform = &system->platform;
  uint64_t size = 0;
  // Without O_SYNC the mapping is cached, which packing needs to be quick.
  if (!open_file(system, devices, buffer, O_RDWR, &system->buffer) ||
      !read_number(system, attributes, "phys_addr", &platform->memory_address) ||
      !read_number(system, attributes, "size", &size) ||
      !open_file(system, attributes, "sync_for_cpu", O_WRONLY, &system->sync_for_cpu) ||
      !open_file(system, attributes, "sync_for_device", O_WRONLY, &system->sync_for_device)) {
    return false;
  }
  // The cache commands have 32 bits for an offset.
  platform->memory_bytes = size < UINT32_MAX ? (size_t)size : UINT32_MAX - 4095;
  void* mapped =
      mmap(NULL, platform->memory_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, system->buffer, 0);
  platform->memory = mapped != MAP_FAILED ? mapped : NULL;
  return mapped != MAP_FAILED || fail(system, buffer, "Check the buffer's size");
}

voxsmith_status voxsmith_linux_open(voxsmith_linux* system, const char* root, const char* uio,
                                    const char* buffer) {
  *system = (voxsmith_linux){.platform = {.context = system,
                                          .read_register = read_register,
                                          .write_register = write_register,
                                          .flush = flush,
                                          .invalidate = invalidate,
                                          .now_ns = now_ns,
                                          .wait_ns = wait_ns},
                             .uio = -1,
                             .buffer = -1,
                             .sync_for_cpu = -1,
                             .sync_for_device = -1,
                             .has_interrupt = true};
  char devices[600];
  char attributes[600];
  snprintf(devices, sizeof devices, "%.300s/dev", root);
  snprintf(attributes, sizeof attributes, "%.300s/sys/class/u-dma-buf/%.255s", root, buffer);
  if (open_registers(system, devices, uio) && open_memory(system, devices, attributes, buffer)) {
    return VOXSMITH_OK;
  }
  voxsmith_linux_close(system);
  return VOXSMITH_SYSTEM_ERROR;
}

void voxsmith_linux_close(voxsmith_linux* system) {
  if (system->registers != NULL) {
    munmap((void*)system->registers, REGISTER_BYTES);
    system->registers = NULL;
  }
  if (system->platform.memory != NULL) {
    munmap(system->platform.memory, system->platform.memory_bytes);
    system->platform.memory = NULL;
  }
  int* files[] = {&system->uio, &system->buffer, &system->sync_for_cpu, &system->sync_for_device};
  for (size_t index = 0; index < sizeof files / sizeof *files; ++index) {
    if (*files[index] >= 0) {
      close(*files[index]);
      *files[index] = -1;
    }
  }
}
