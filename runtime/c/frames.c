/* Which inputs are pictures, and which of a video's frames make a window and a clip. */
#include "frames.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Containers round their times, Matroska to a millisecond. */
static const double kSlackSeconds = 0.0015;

static bool is_listed(const char* list, const char* name) {
  while (*list != '\0') {
    const size_t length = strcspn(list, ",");
    size_t same = 0;
    while (same < length && tolower((unsigned char)name[same]) == (unsigned char)list[same]) {
      ++same;
    }
    if (same == length && name[same] == '\0') {
      return true;
    }
    list += length + strspn(list + length, ", ");
  }
  return false;
}

bool voxsmith_is_picture(const voxsmith_settings* settings, const char* name, size_t input_count,
                         const int64_t extent[3]) {
  if (settings->pictures[0] != '\0' && strcmp(settings->pictures, "all") != 0) {
    return is_listed(settings->pictures, name);
  }
  // A vector beside the volume, such as a patient's age, is no picture.
  return input_count == 1 || voxsmith_volume(extent) > 1;
}

bool voxsmith_picks_frames(const voxsmith_settings* settings, bool slides) {
  return settings->frame_step > 0 ||
         (settings->depth_is_time && (!slides || settings->crop || settings->resize_count == 3));
}

int64_t voxsmith_clip_frames(const voxsmith_settings* settings, int64_t depth) {
  return settings->resize_count == 3 ? settings->resize[0] : depth;
}

/* torch.linspace(0, last, count).long(), which counts in float32 from the nearer end, with one
 * rounding. So it may give the frame before a place that is a whole number. */
static int64_t linspace(int64_t last, int64_t count, int64_t index) {
  const double step = (float)last / (float)(count - 1);
  return (int64_t)(float)(index < count / 2 ? step * (double)index
                                            : (double)last - step * (double)(count - 1 - index));
}

int64_t voxsmith_pick_frame(const voxsmith_settings* settings, int64_t total, int64_t longest,
                            int64_t count, int64_t index) {
  if (total == count) {
    return index;  // They have been picked already.
  }
  int64_t frame = 0;
  if (settings->frame_step > 0 && total != longest) {
    const int64_t span = settings->frame_step * longest;
    frame = (total > span ? (total - span) / 2 : 0) + (2 * index + 1) * span / (2 * count);
  } else if (settings->frame_sampling == VOXSMITH_LINSPACE && count > 1) {
    frame = linspace(total - 1, count, index);
  } else {
    frame = (2 * index + 1) * total / (2 * count);
  }
  return frame < total ? frame : total - 1;
}

voxsmith_cutter voxsmith_cutter_for(const voxsmith_settings* settings, int64_t longest,
                                    bool has_state) {
  const bool takes_pictures = longest == 1 && settings->clip_seconds == 0;
  if (settings->frame_step > 0 || takes_pictures || has_state) {
    return (voxsmith_cutter){
        .span = (settings->frame_step > 0 ? settings->frame_step : 1) * longest,
        .stride = settings->stride};
  }
  const double length = settings->clip_seconds > 0 ? settings->clip_seconds : settings->stride;
  return (voxsmith_cutter){.length = length,
                           .stride = settings->stride > 0 ? settings->stride : length};
}

static double time_of(voxsmith_timeline seen, int64_t frame) {
  return seen.times[frame - seen.frames.first];
}

/* The latest that a frame can really be. In a high-speed video the slack must not span frames. */
static double with_slack(double seconds, int64_t frame) {
  const double period = frame > 0 ? seconds / (double)frame : 0;
  return seconds + fmin(kSlackSeconds, period / 2);
}

static bool starts_window(const voxsmith_cutter* cutter, voxsmith_timeline seen, int64_t frame) {
  if (cutter->latest.end == 0) {
    return true;
  }
  // Steps count from the video's start, so that rounding them to frames does not add up.
  return cutter->stride == 0
             ? frame - cutter->latest.first >= cutter->span
             : floor(with_slack(time_of(seen, frame), frame) / cutter->stride) >
                   floor(with_slack(cutter->latest_start, cutter->latest.first) / cutter->stride);
}

static bool take(voxsmith_cutter* cutter, voxsmith_timeline seen, int64_t first, int64_t end) {
  cutter->latest = (voxsmith_frame_range){first, end};
  cutter->latest_start = time_of(seen, first);
  cutter->next_first = first + 1;
  return true;
}

bool voxsmith_cut_next(voxsmith_cutter* cutter, voxsmith_timeline seen) {
  const int64_t arrived = seen.frames.end;
  while (cutter->next_first < arrived && !starts_window(cutter, seen, cutter->next_first)) {
    ++cutter->next_first;
  }
  const int64_t first = cutter->next_first;
  if (cutter->span > 0) {
    return first + cutter->span <= arrived && take(cutter, seen, first, first + cutter->span);
  }
  // It is complete once a frame has arrived that lies beyond it.
  for (int64_t end = first + 1; end < arrived; ++end) {
    if (with_slack(time_of(seen, end), end) >= time_of(seen, first) + cutter->length) {
      return take(cutter, seen, first, end);
    }
  }
  return false;
}

/* Where a whole window starts that ends with the latest frame, unless an open one starts sooner. */
static int64_t last_start(const voxsmith_cutter* cutter, voxsmith_timeline seen,
                          double end_seconds) {
  const double start_seconds = end_seconds - cutter->length;
  int64_t first = seen.frames.end - 1;
  while (first > seen.frames.first && first > cutter->latest.first &&
         (cutter->span > 0 ? seen.frames.end - first < cutter->span
                           : with_slack(time_of(seen, first - 1), first - 1) >= start_seconds)) {
    --first;
  }
  return first < cutter->next_first ? first : cutter->next_first;
}

static double end_of(voxsmith_timeline seen) {
  const int64_t last = seen.frames.end - 1;
  return time_of(seen, last) + (last > 0 ? time_of(seen, last) / (double)last : 0);
}

bool voxsmith_cut_last(voxsmith_cutter* cutter, voxsmith_timeline seen) {
  const bool has_rest = cutter->latest.end < seen.frames.end &&
                        take(cutter, seen, last_start(cutter, seen, end_of(seen)), seen.frames.end);
  cutter->next_first = seen.frames.end;
  return has_rest;
}

double voxsmith_latest_end_seconds(const voxsmith_cutter* cutter, voxsmith_timeline seen) {
  return cutter->latest.end < seen.frames.end ? time_of(seen, cutter->latest.end) : end_of(seen);
}

int64_t voxsmith_first_needed(const voxsmith_cutter* cutter, voxsmith_timeline seen) {
  return last_start(cutter, seen, time_of(seen, seen.frames.end - 1));
}
