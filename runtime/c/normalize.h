/* The host's part of an instance or group norm: from the engine's sums to its requantiser's
 * parameters. It uses only IEEE double + - * /, sqrt and floor, so that every driver gets the same
 * bits. Compile it with -ffp-contract=off. */
#ifndef VOXSMITH_NORMALIZE_H
#define VOXSMITH_NORMALIZE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The fields of QuantizedNormalize, and what it needs to know of its input. */
typedef struct {
  int64_t channels;
  int64_t groups; /* Divides `channels`. */
  int64_t positions;
  int32_t input_zero_point;
  double epsilon;
  const double* gain; /* One for each channel, like `offset` and `slope`. */
  const double* offset;
  const double* slope;
} voxsmith_normalize;

/* The fields of isa::ChannelScale. */
typedef struct {
  int32_t bias;
  int16_t multiplier;
  int16_t negative_multiplier;
  uint8_t shift;
} voxsmith_channel_scale;

/* `sums` and `squares` hold each channel's sum of (q - zero point) and of its square. Fills one
 * scale for each channel, for an accumulator of 127 * q. */
void voxsmith_normalize_scales(const voxsmith_normalize* normalize, const int64_t* sums,
                               const int64_t* squares, voxsmith_channel_scale* scales);

#ifdef __cplusplus
}
#endif

#endif
