/* The platform for Linux: registers and interrupt through UIO, memory through u-dma-buf. */
#ifndef VOXSMITH_LINUX_H
#define VOXSMITH_LINUX_H

#include "voxsmith.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  voxsmith_platform platform; /* For voxsmith_open. It points here, so this must not move. */
  char error[512];
  /* The rest is the driver's own. */
  volatile uint32_t* registers;
  int uio;
  int buffer;
  int sync_for_cpu;
  int sync_for_device;
  bool has_interrupt;
} voxsmith_linux;

/* `uio` and `buffer` are names under /dev, such as "uio0" and "udmabuf0". `root` is where /dev and
 * /sys are, normally "". Only one process at a time can have the engine open. */
voxsmith_status voxsmith_linux_open(voxsmith_linux* system, const char* root, const char* uio,
                                    const char* buffer);
void voxsmith_linux_close(voxsmith_linux* system);

#ifdef __cplusplus
}
#endif

#endif
