/* All that the processor does to a sample's values. None of it needs an engine or
 * a bundle, and `voxsmith` calls it too, so that the desk and every board get the same bits.
 * Compile it with -ffp-contract=off. A channel's values are stored [D][H][W]. */
#ifndef VOXSMITH_SAMPLE_H
#define VOXSMITH_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int64_t origin[3];
  int64_t extent[3];
} voxsmith_box;

static inline int64_t voxsmith_volume(const int64_t extent[3]) {
  return extent[0] * extent[1] * extent[2];
}

static inline int64_t voxsmith_least(int64_t first, int64_t second) {
  return first < second ? first : second;
}

static inline int64_t voxsmith_most(int64_t first, int64_t second) {
  return first > second ? first : second;
}

/* refusal.c. The caller adds the subject, such as a file. */

typedef struct {
  char cause[200];
  char remedy[400];
  bool lacks_memory;
} voxsmith_refusal;

/* Formats the cause, and returns false. */
__attribute__((format(printf, 3, 4))) bool voxsmith_refuse(voxsmith_refusal* refusal,
                                                           const char* remedy, const char* format,
                                                           ...);
bool voxsmith_refuse_for_memory(voxsmith_refusal* refusal);

/* settings.c. docs/data.md says what each setting does. */

typedef enum {
  VOXSMITH_AS_STORED,
  VOXSMITH_MIN_MAX,
  VOXSMITH_Z_SCORE,
  VOXSMITH_NONZERO_Z_SCORE
} voxsmith_intensity;

extern const char* const voxsmith_intensity_names[4];

/* The settings for scans that are a choice, and their words. Each starts with its default. */
enum { VOXSMITH_NO_TRIM, VOXSMITH_TRIM_ZEROS, VOXSMITH_TRIM_NON_POSITIVE };
extern const char* const voxsmith_trim_names[3];
enum { VOXSMITH_LINEARLY, VOXSMITH_AS_NNU_NET, VOXSMITH_AS_MONAI };
extern const char* const voxsmith_resampling_names[3];
extern const char* const voxsmith_steps_names[6];
enum { VOXSMITH_WINDOWS_BY_STRIDE, VOXSMITH_WINDOWS_AS_NNU_NET, VOXSMITH_WINDOWS_AS_MONAI };
extern const char* const voxsmith_windows_names[3];
enum { VOXSMITH_LINEAR_BLEND, VOXSMITH_GAUSSIAN_BLEND, VOXSMITH_CONSTANT_BLEND };
extern const char* const voxsmith_blend_names[3];
enum { VOXSMITH_RESTORE_SCORES, VOXSMITH_RESTORE_PROBABILITIES, VOXSMITH_RESTORE_NEAREST };
extern const char* const voxsmith_restore_names[3];
enum { VOXSMITH_ANY_MASK, VOXSMITH_MASK_OF_CLASSES, VOXSMITH_MASK_OF_REGIONS };
extern const char* const voxsmith_mask_names[3];

typedef enum { VOXSMITH_LINSPACE, VOXSMITH_MIDDLES } voxsmith_sampling;
extern const char* const voxsmith_sampling_names[2];

typedef enum { VOXSMITH_AUTO, VOXSMITH_ON, VOXSMITH_OFF } voxsmith_antialias;
extern const char* const voxsmith_antialias_names[3];

/* No value, one for all channels, or one for each. */
typedef struct {
  size_t count;
  const float* values;
} voxsmith_channel_values;

typedef struct voxsmith_settings {
  char axes[5];
  char orientation[5];
  int64_t frame_step;
  size_t resize_count;
  int64_t resize[3];
  bool crop;
  voxsmith_intensity intensity;
  float scale;
  voxsmith_channel_values mean;
  voxsmith_channel_values deviation;
  float overlap;
  char pictures[200]; /* In lower case. */
  bool depth_is_time;
  voxsmith_sampling frame_sampling;
  voxsmith_antialias antialias;
  bool crop_rounds_down;
  bool smooth_chroma;
  float clip_seconds;
  float stride;
  bool keep_spacing;
  voxsmith_channel_values spacing; /* These five are plain lists, whatever the channels. */
  voxsmith_channel_values clip;
  voxsmith_channel_values clip_percentiles;
  voxsmith_channel_values threshold;
  voxsmith_channel_values labels;
  int64_t trained_window[3]; /* Zeros if it is not known. */
  int trim;                  /* These seven are indices among their words. */
  int resampling;
  int steps;
  int windows;
  int blend;
  int restore;
  int mask;
} voxsmith_settings;

/* A setting as users spell it: the flag --NAME VALUE, or the line "NAME = VALUE" in a bundle. */
typedef struct {
  const char* name;
  const char* value_name;
  const char* help;
  bool (*set)(voxsmith_settings* settings, const char* lower_case_value);
} voxsmith_option;
enum { VOXSMITH_OPTIONS = 31 };
extern const voxsmith_option voxsmith_options[VOXSMITH_OPTIONS];

/* The defaults, changed by each line of `text`. The caller frees them, after a refusal too. */
bool voxsmith_parse_settings(const char* text, size_t bytes, voxsmith_settings* settings,
                             voxsmith_refusal* refusal);
/* The same for a bundle's text. A setting that it lacks is as it was before there was a choice. */
bool voxsmith_parse_stored_settings(const char* text, size_t bytes, voxsmith_settings* settings,
                                    voxsmith_refusal* refusal);
bool voxsmith_change_setting(voxsmith_settings* settings, const char* name, const char* value,
                             voxsmith_refusal* refusal);
void voxsmith_free_settings(voxsmith_settings* settings);

/* layout.c */

/* An array's element for channel c at (d, h, w) is at (c, d, h, w) . strides. */
typedef struct {
  int64_t channels;
  int64_t extent[3];
  int64_t strides[4];
} voxsmith_layout;

typedef struct {
  int64_t count;
  const int64_t* values;
} voxsmith_integers;

enum { VOXSMITH_MOST_ELEMENTS = 1 << 29 };
/* Whether an array of these sizes has an element, and no more than that limit. */
bool voxsmith_is_possible_size(voxsmith_integers dims);

/* Where a row starts, of the D * H that a channel has. */
static inline int64_t voxsmith_row_start(const voxsmith_layout* layout, int64_t channel, int64_t d,
                                         int64_t h) {
  return channel * layout->strides[0] + d * layout->strides[1] + h * layout->strides[2];
}

/* A port's axes as letters, such as "DHWC". Empty if it is not a plain reordering. */
void voxsmith_port_axes(voxsmith_integers port_dims, const voxsmith_layout* port, char axes[5]);

/* `axes` has a letter for each of `dims`, but for a channel axis of 1 that either may lack. */
bool voxsmith_layout_by_axes(voxsmith_integers dims, const char* axes, voxsmith_layout* layout);

/* The port's own layout if `dims` are its dims but for axes of 1, and otherwise by its letters.
 * `stated_axes`, unless empty, take the place of both. */
bool voxsmith_layout_for_port(voxsmith_integers dims, const char* stated_axes,
                              voxsmith_integers port_dims, const voxsmith_layout* port,
                              voxsmith_layout* layout);

/* transforms.c. Those that return a bool give false when the processor is out of memory. */

/* What an extent becomes under the resize setting. */
void voxsmith_resized_extent(const voxsmith_settings* settings, const int64_t stored[3],
                             int64_t resized[3]);

/* The box that starts at `origin`, of 4-byte values. It is zero where it leaves the whole. */
void voxsmith_cut(const void* source, const int64_t whole[3], const int64_t origin[3], void* target,
                  const int64_t box[3]);

/* Resizes one channel by the settings, and takes its centre at `extent`. Masks are resized
 * by the nearest value, and images linearly. */
bool voxsmith_fit(const voxsmith_settings* settings, bool is_mask, const float* source,
                  const int64_t stored[3], float* target, const int64_t extent[3]);

/* intensity.c: the clip, intensity, scale, mean and deviation settings. */

/* `show` passes all of a channel's values to `visit`, in boxes. False when out of memory. */
typedef void (*voxsmith_visit)(void* state, const float* values, voxsmith_box box);
typedef struct {
  void* context;
  bool (*show)(void* context, voxsmith_visit visit, void* state);
} voxsmith_channel_source;

/* The settings for one channel, with its statistics. */
typedef struct {
  float ends[2];
  voxsmith_intensity intensity;
  double centre;
  double spread;
  float scale;
  float mean;
  float deviation;
} voxsmith_scaling;

bool voxsmith_suits_channels(const voxsmith_settings* settings, int64_t channels);
bool voxsmith_find_scaling(const voxsmith_settings* settings, int64_t number,
                           voxsmith_channel_source channel, voxsmith_scaling* scaling);
void voxsmith_apply_scaling(const voxsmith_scaling* scaling, float* values, int64_t count);
/* Both, for a channel that is in memory. */
void voxsmith_scale_channel(const voxsmith_settings* settings, int64_t channel, float* values,
                            int64_t count);

bool voxsmith_find_range(voxsmith_channel_source channel, float range[2]);
void voxsmith_clip(const float ends[2], float* values, int64_t count);

/* quantize.c. `values` are a whole sample in `layout`, and `steps` are one channel. */

/* clamp(floor(x * gain + offset + 0.5)). False if a value is not finite; a NaN gives -128. */
bool voxsmith_quantize(const voxsmith_layout* layout, int64_t channel, const float* values,
                       float gain, float offset, int8_t* steps);

/* (q - zero_point) * scale * gain + offset, in that order. */
void voxsmith_dequantize(const voxsmith_layout* layout, int64_t channel, const int8_t* steps,
                         int32_t zero_point, float scale, float gain, float offset, float* values);

/* Over the channels, at each position. */
void voxsmith_softmax(const voxsmith_layout* layout, float* values);

/* normalize.c: an instance or group norm, from the engine's sums to its requantiser's parameters.
 */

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
