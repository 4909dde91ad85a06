/* The steps of preprocessing that change values, for one channel at a time. Their statistics come
 * from a few passes over the channel, so that it need not be in memory at once. */
#include <math.h>
#include <string.h>

#include "sample.h"

static const uint32_t kSignBit = 0x80000000U;

static float clipped(const float ends[2], float value) {
  return value < ends[0] ? ends[0] : value > ends[1] ? ends[1] : value;
}

void voxsmith_clip(const float ends[2], float* values, int64_t count) {
  const float own_ends[2] = {ends[0], ends[1]};  // No store can change these, so it vectorises.
  for (int64_t index = 0; index < count; ++index) {
    values[index] = clipped(own_ends, values[index]);
  }
}

static void widen_range(void* state, const float* values, voxsmith_box box) {
  const int64_t count = voxsmith_volume(box.extent);
  float* range = state;
  float least = range[0];
  float most = range[1];
  for (int64_t index = 0; index < count; ++index) {
    least = values[index] < least ? values[index] : least;
    most = values[index] > most ? values[index] : most;
  }
  range[0] = least;
  range[1] = most;
}

bool voxsmith_find_range(voxsmith_channel_source channel, float range[2]) {
  range[0] = INFINITY;
  range[1] = -INFINITY;
  return channel.show(channel.context, widen_range, range);
}

/* These integers are in the order of their floats. */
static uint32_t sort_key(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

static float value_of_key(uint32_t key) {
  const uint32_t bits = (key & kSignBit) != 0 ? key & ~kSignBit : ~key;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Each of two percentiles lies between two values, whose keys are found a byte in each pass. */
enum { SOUGHT = 4 };
typedef struct {
  int shift;
  uint32_t known; /* The bits of the earlier passes. */
  uint32_t keys[SOUGHT];
  int64_t counts[SOUGHT][256]; /* By their next byte, of the keys that start alike. */
  int64_t total;
} rank_search;

static void count_keys(void* state, const float* values, voxsmith_box box) {
  const int64_t count = voxsmith_volume(box.extent);
  rank_search* search = state;
  search->total += count;
  for (int64_t index = 0; index < count; ++index) {
    const uint32_t key = sort_key(values[index]);
    for (int sought = 0; sought < SOUGHT; ++sought) {
      if ((key & search->known) == search->keys[sought]) {
        ++search->counts[sought][(key >> search->shift) & 255];
      }
    }
  }
}

/* Narrows `ends` to two percentiles of the values that they clip, as numpy.percentile has them. */
static bool narrow_to_percentiles(voxsmith_channel_source channel, const float per_cent[2],
                                  float ends[2]) {
  rank_search search = {0};
  double places[2] = {0};
  int64_t ranks[SOUGHT] = {0};
  for (search.shift = 24; search.shift >= 0; search.shift -= 8) {
    memset(search.counts, 0, sizeof search.counts);
    if (!channel.show(channel.context, count_keys, &search)) {
      return false;
    }
    for (int sought = 0; sought < SOUGHT; ++sought) {
      if (search.known == 0) {
        const double place = per_cent[sought / 2] / 100.0 * (double)(search.total - 1);
        places[sought / 2] = place;
        ranks[sought] = (int64_t)(sought % 2 == 0 ? floor(place) : ceil(place));
      }
      uint32_t byte = 0;
      for (; byte < 255 && ranks[sought] >= search.counts[sought][byte]; ++byte) {
        ranks[sought] -= search.counts[sought][byte];
      }
      search.keys[sought] |= byte << search.shift;
    }
    search.known |= 255U << search.shift;
  }
  const float outer[2] = {ends[0], ends[1]};
  for (int end = 0; end < 2; ++end) {
    const double below = clipped(outer, value_of_key(search.keys[2 * end]));
    const double above = clipped(outer, value_of_key(search.keys[2 * end + 1]));
    ends[end] = (float)(below + (above - below) * (places[end] - floor(places[end])));
  }
  return true;
}

typedef struct {
  const voxsmith_scaling* scaling;
  bool squares;
  double sum;
  int64_t count;
} moment;

/* Under a z-score of the non-zero values, zeros are background: they do not count, and stay. */
static bool is_counted(voxsmith_intensity intensity, float value) {
  return intensity != VOXSMITH_NONZERO_Z_SCORE || value != 0;
}

static void add_to_moment(void* state, const float* values, voxsmith_box box) {
  const int64_t count = voxsmith_volume(box.extent);
  moment total = *(moment*)state;
  for (int64_t index = 0; index < count; ++index) {
    const float value = clipped(total.scaling->ends, values[index]);
    if (is_counted(total.scaling->intensity, value)) {
      const double distance = value - total.scaling->centre;
      total.sum += total.squares ? distance * distance : distance;
      ++total.count;
    }
  }
  *(moment*)state = total;
}

static bool find_z_score(voxsmith_channel_source channel, voxsmith_scaling* scaling) {
  moment first = {.scaling = scaling};
  moment second = {.scaling = scaling, .squares = true};
  const bool good = channel.show(channel.context, add_to_moment, &first);
  const double count = fmax((double)first.count, 1);
  scaling->centre = first.sum / count;
  if (!good || !channel.show(channel.context, add_to_moment, &second)) {
    return false;
  }
  scaling->spread = sqrt(second.sum / count);
  return true;
}

static bool find_min_max(voxsmith_channel_source channel, voxsmith_scaling* scaling) {
  float range[2];
  const bool good = voxsmith_find_range(channel, range);
  scaling->centre = clipped(scaling->ends, range[0]);
  scaling->spread = clipped(scaling->ends, range[1]) - scaling->centre;
  return good;
}

static float for_channel(voxsmith_channel_values list, int64_t channel, float otherwise) {
  return list.count == 0 ? otherwise : list.values[list.count == 1 ? 0 : channel];
}

bool voxsmith_suits_channels(const voxsmith_settings* settings, int64_t channels) {
  return (settings->mean.count <= 1 || settings->mean.count == (size_t)channels) &&
         (settings->deviation.count <= 1 || settings->deviation.count == (size_t)channels);
}

bool voxsmith_find_scaling(const voxsmith_settings* settings, int64_t number,
                           voxsmith_channel_source channel, voxsmith_scaling* scaling) {
  *scaling = (voxsmith_scaling){
      .ends = {for_channel(settings->clip, 0, -INFINITY), for_channel(settings->clip, 1, INFINITY)},
      .intensity = settings->intensity,
      .scale = settings->scale,
      .mean = for_channel(settings->mean, number, 0),
      .deviation = for_channel(settings->deviation, number, 1)};
  if (settings->clip_percentiles.count > 0 &&
      !narrow_to_percentiles(channel, settings->clip_percentiles.values, scaling->ends)) {
    return false;
  }
  return settings->intensity == VOXSMITH_AS_STORED ||
         (settings->intensity == VOXSMITH_MIN_MAX ? find_min_max : find_z_score)(channel, scaling);
}

void voxsmith_apply_scaling(const voxsmith_scaling* scaling, float* values, int64_t count) {
  const voxsmith_scaling by = *scaling;
  if (by.ends[0] > -INFINITY || by.ends[1] < INFINITY) {
    voxsmith_clip(by.ends, values, count);
  }
  if (by.intensity != VOXSMITH_AS_STORED) {
    const double spread = by.spread > 0 ? by.spread : 1;
    for (int64_t index = 0; index < count; ++index) {
      const float standard = (float)((values[index] - by.centre) / spread);
      values[index] = is_counted(by.intensity, values[index]) ? standard : 0;
    }
  }
  if (by.scale != 1 || by.mean != 0 || by.deviation != 1) {
    for (int64_t index = 0; index < count; ++index) {
      values[index] = (values[index] * by.scale - by.mean) / by.deviation;
    }
  }
}

typedef struct {
  const float* values;
  int64_t count;
} whole_channel;

static bool show_whole(void* context, voxsmith_visit visit, void* state) {
  const whole_channel* channel = context;
  visit(state, channel->values, (voxsmith_box){.extent = {1, 1, channel->count}});
  return true;
}

void voxsmith_scale_channel(const voxsmith_settings* settings, int64_t channel, float* values,
                            int64_t count) {
  voxsmith_scaling scaling;
  voxsmith_find_scaling(settings, channel,
                        (voxsmith_channel_source){&(whole_channel){values, count}, show_whole},
                        &scaling);
  voxsmith_apply_scaling(&scaling, values, count);
}
