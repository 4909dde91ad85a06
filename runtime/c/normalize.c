/* It uses only IEEE double + - * /, sqrt, fabs and floor, so every processor gets the same bits. */
#include <math.h>

#include "registers.h"
#include "sample.h"

static const double kWeight = ISA_MAX_WEIGHT;
static const double kLargestMultiplier = 32767;
static const double kBaseDivisor = 1 << ISA_BASE_SHIFT;
/* What the requantiser's sum can hold besides 127 * (q - mean). */
static const double kLargestOffsetSum = (1 << (ISA_SUM_BITS - 1)) - 65536;

static double larger(double a, double b) {
  return a > b ? a : b;
}

/* To nearest, within [-limit, limit]. A NaN gives -limit. */
static double round_within(double value, double limit) {
  const double rounded = larger(floor(value + 0.5), -limit);
  return rounded < limit ? rounded : limit;
}

/* Approximates leaky(factor * (accumulator - centre) + offset). */
static voxsmith_channel_scale channel_scale(double factor, double centre, double offset,
                                            double slope) {
  /* The offset travels in the bias, as offset / factor, so the factor cannot be too small. Raising
   * it moves an output by at most 0.2% of the offset. */
  const double size = larger(fabs(factor), fabs(offset) / kLargestOffsetSum);
  const double steepest = larger(fabs(slope), 1);
  double divisor = kBaseDivisor;
  int shift = 0;
  while (shift < ISA_MAX_EXTRA_SHIFT && size * steepest * divisor * 2 <= kLargestMultiplier) {
    divisor *= 2;
    ++shift;
  }
  const double most = larger(floor(kLargestMultiplier / steepest), 1);
  /* Rounded up, so that it is never zero and the offset still fits. */
  const double steps = round_within(floor(size * divisor) + 1, most);
  const double straight = factor < 0 ? -steps : steps;
  const double sloped = round_within(straight * slope, kLargestMultiplier);
  const double offset_sum =
      round_within(offset * divisor / straight - centre, 2 * kLargestOffsetSum);

  /* Under a negative factor it is the positive sums that give negative results. */
  return (voxsmith_channel_scale){.bias = (int32_t)offset_sum,
                                  .multiplier = (int16_t)(factor < 0 ? sloped : straight),
                                  .negative_multiplier = (int16_t)(factor < 0 ? straight : sloped),
                                  .shift = (uint8_t)shift};
}

void voxsmith_normalize_scales(const voxsmith_normalize* normalize, const int64_t* sums,
                               const int64_t* squares, voxsmith_channel_scale* scales) {
  const int64_t width = normalize->channels / normalize->groups;
  const double count = (double)(width * normalize->positions);
  for (int64_t first = 0; first < normalize->channels; first += width) {
    int64_t sum = 0;
    int64_t square = 0;
    for (int64_t channel = first; channel < first + width; ++channel) {
      sum += sums[channel];
      square += squares[channel];
    }
    const double mean = (double)sum / count;
    const double variance = (double)square / count - mean * mean;
    /* Without variance every value equals the mean, and the gain has nothing to act on. */
    const double reciprocal =
        variance > 0 ? 1 / (kWeight * sqrt(variance + normalize->epsilon)) : 0;
    const double centre = kWeight * (mean + normalize->input_zero_point);
    for (int64_t channel = first; channel < first + width; ++channel) {
      scales[channel] = channel_scale(normalize->gain[channel] * reciprocal, centre,
                                      normalize->offset[channel], normalize->slope[channel]);
    }
  }
}
