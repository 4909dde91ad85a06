/* The steps between a scan's grid and the model's, and the way back. Each step measures the scan as
 * the earlier ones left it, and only notes what is to be done: placed_scan.c then does it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "resizer.h"
#include "scan.h"

/* Resampling that would move no value by more than this share of a voxel is left out. */
static const double kNegligibleShift = 1e-3;
/* nnU-Net takes the nearest slice along an axis that is this much coarser than another. */
static const double kAnisotropy = 3;

typedef struct {
  const voxsmith_settings* settings;
  const int64_t* window;
  bool slides;
  voxsmith_placed_scan* placed;
  bool is_resampled;
  voxsmith_refusal* refusal;
} placing;

voxsmith_placement voxsmith_plain_placement(const int64_t extent[3]) {
  voxsmith_placement placement = {0};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t size = extent[axis];
    placement.stored[axis] = placement.resampled[axis] = size;
    placement.trimmed.extent[axis] = placement.kept.extent[axis] = size;
    placement.samplings[axis] = (voxsmith_axis_sampling){.step = 1, .ends = {0, size - 1}};
  }
  return placement;
}

/* One channel of the scan so far, as intensity.c wants it. */
typedef struct {
  const voxsmith_placed_scan* placed;
  int64_t channel;
} channel_stream;

static bool stream_channel(void* context, voxsmith_visit visit, void* state) {
  const channel_stream* stream = context;
  return voxsmith_visit_placed(stream->placed, stream->channel, visit, state);
}

static bool measure_intensities(const placing* job) {
  voxsmith_placed_scan* placed = job->placed;
  for (int64_t channel = 0; channel < placed->scan.voxels.channels; ++channel) {
    const voxsmith_channel_source stream = {&(channel_stream){placed, channel}, stream_channel};
    if (!voxsmith_find_scaling(job->settings, channel, stream,
                               &placed->channels[channel].scaling)) {
      return voxsmith_refuse_for_memory(job->refusal);
    }
  }
  *(job->is_resampled ? &placed->scales_resampled : &placed->scales_stored) = true;
  return true;
}

typedef struct {
  bool counts_negatives;
  int64_t first[3];
  int64_t end[3];
} foreground;

static void include(foreground* found, const int64_t at[3]) {
  for (int axis = 0; axis < 3; ++axis) {
    found->first[axis] = voxsmith_least(found->first[axis], at[axis]);
    found->end[axis] = voxsmith_most(found->end[axis], at[axis] + 1);
  }
}

static bool is_foreground(const foreground* found, float value) {
  return value > 0 || (value < 0 && found->counts_negatives);
}

static void widen_foreground(void* state, const float* values, voxsmith_box box) {
  foreground* found = state;
  for (int64_t row = 0; row < box.extent[0] * box.extent[1]; ++row, values += box.extent[2]) {
    int64_t first = 0;
    int64_t last = box.extent[2] - 1;
    while (first <= last && !is_foreground(found, values[first])) {
      ++first;
    }
    while (first < last && !is_foreground(found, values[last])) {
      --last;
    }
    if (first <= last) {
      const int64_t d = box.origin[0] + row / box.extent[1];
      const int64_t h = box.origin[1] + row % box.extent[1];
      include(found, (int64_t[]){d, h, box.origin[2] + first});
      include(found, (int64_t[]){d, h, box.origin[2] + last});
    }
  }
}

/* A scan that is all background stays whole. */
static bool trim(const placing* job) {
  if (job->settings->trim == VOXSMITH_NO_TRIM) {
    return true;
  }
  foreground found = {.counts_negatives = job->settings->trim == VOXSMITH_TRIM_ZEROS,
                      .first = {INT64_MAX, INT64_MAX, INT64_MAX}};
  for (int64_t channel = 0; channel < job->placed->scan.voxels.channels; ++channel) {
    if (!voxsmith_visit_placed(job->placed, channel, widen_foreground, &found)) {
      return voxsmith_refuse_for_memory(job->refusal);
    }
  }
  voxsmith_placement* placement = &job->placed->placement;
  voxsmith_box* box = job->is_resampled ? &placement->kept : &placement->trimmed;
  for (int axis = 0; axis < 3 && found.end[axis] > 0; ++axis) {
    box->origin[axis] += found.first[axis];
    placement->kept.extent[axis] = box->extent[axis] = found.end[axis] - found.first[axis];
  }
  return true;
}

static double wanted_spacing(const placing* job, int axis) {
  const voxsmith_channel_values listed = job->settings->spacing;
  return listed.values[listed.count == 1 ? 0 : axis];
}

/* New voxels for each old one. One slice has a thickness, but no distance to a neighbour. */
static double zoom_along(const placing* job, int axis) {
  const voxsmith_scan* scan = &job->placed->scan;
  return job->settings->spacing.count == 0 || scan->voxels.extent[axis] == 1
             ? 1
             : voxsmith_spacing(scan, axis) / wanted_spacing(job, axis);
}

static bool is_possible(const placing* job, const double size[3]) {
  return size[0] * size[1] * size[2] * (double)job->placed->scan.voxels.channels <=
         VOXSMITH_MOST_ELEMENTS;
}

static bool find_size_at_spacing(const placing* job, int64_t size[3]) {
  // MONAI measures from the first voxel's centre to the last one's.
  const double rim = job->settings->resampling == VOXSMITH_AS_MONAI ? 1 : 0;
  double sizes[3];
  for (int axis = 0; axis < 3; ++axis) {
    const double old_size = (double)job->placed->placement.trimmed.extent[axis];
    const double zoom = zoom_along(job, axis);
    sizes[axis] =
        zoom > 0 && isfinite(zoom) ? fmax(1, rint((old_size - rim) * zoom + rim)) : HUGE_VAL;
  }
  if (!is_possible(job, sizes)) {
    const voxsmith_scan* scan = &job->placed->scan;
    return voxsmith_refuse(
        job->refusal, "Check the spacing and the units in its header, or give --spacing keep",
        "its voxels of %g x %g x %g mm cannot be resampled to the model's within the limit of %d "
        "values",
        voxsmith_spacing(scan, 0), voxsmith_spacing(scan, 1), voxsmith_spacing(scan, 2),
        VOXSMITH_MOST_ELEMENTS);
  }
  for (int axis = 0; axis < 3; ++axis) {
    size[axis] = (int64_t)sizes[axis];
  }
  return true;
}

/* Whether `size` is the window but for rounding, or the scan has the window's size as it is and
 * nearly the right spacing. */
static bool nearly_fills_window(const placing* job, const int64_t size[3]) {
  const int64_t* old_size = job->placed->placement.trimmed.extent;
  const bool fits_as_it_is = memcmp(old_size, job->window, 3 * sizeof *size) == 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t wanted = job->window[axis];
    const double slack = 1 + (fits_as_it_is ? VOXSMITH_SPACING_TOLERANCE * (double)wanted : 0);
    if ((double)llabs(size[axis] - wanted) > slack ||
        (size[axis] == old_size[axis] && size[axis] != wanted)) {
      return false;
    }
  }
  return true;
}

/* The scan's spacing decides, or else the model's. */
static bool is_coarse(const placing* job, int axis) {
  for (int side = 0; side < 2; ++side) {
    double spacing[3];
    for (int other = 0; other < 3; ++other) {
      const int index = (axis + other) % 3;
      spacing[other] =
          side == 0 ? voxsmith_spacing(&job->placed->scan, index) : wanted_spacing(job, index);
    }
    const double coarsest_other = fmax(spacing[1], spacing[2]);
    if (fmax(spacing[0], coarsest_other) >
        kAnisotropy * fmin(spacing[0], fmin(spacing[1], spacing[2]))) {
      return spacing[0] > coarsest_other;
    }
  }
  return false;
}

/* `is_at_spacing` if nothing but the spacing chose the size. */
static voxsmith_axis_sampling sampling_along(const placing* job, int axis, int64_t size,
                                             bool is_at_spacing) {
  const voxsmith_settings* settings = job->settings;
  const int64_t old_size = job->placed->placement.trimmed.extent[axis];
  const double step = (double)old_size / (double)size;
  voxsmith_axis_sampling sampling = {
      .lead = 0.5, .step = step, .first = -0.5, .ends = {0, old_size - 1}};
  if (is_at_spacing && settings->resampling == VOXSMITH_AS_MONAI) {
    sampling.lead = sampling.first = 0;
    sampling.step = 1 / zoom_along(job, axis);
  } else if (is_at_spacing && settings->resampling == VOXSMITH_AS_NNU_NET) {
    sampling.kernel = is_coarse(job, axis) ? VOXSMITH_NEAREST_KERNEL : VOXSMITH_SPLINE_KERNEL;
  } else if (settings->resize_count > 0 && axis > 0 && job->window != NULL &&
             voxsmith_antialiases(settings, job->window)) {
    sampling.kernel = VOXSMITH_TENT_KERNEL;
  }
  const double shift = fabs(sampling.step - 1) * (double)size;
  if (size == old_size && (size == 1 || shift <= kNegligibleShift)) {
    return (voxsmith_axis_sampling){.step = 1, .ends = {0, old_size - 1}};
  }
  return sampling;
}

static bool measure_ranges(const placing* job) {
  voxsmith_placed_scan* placed = job->placed;
  for (int64_t channel = 0; channel < placed->scan.voxels.channels; ++channel) {
    const voxsmith_channel_source stream = {&(channel_stream){placed, channel}, stream_channel};
    if (!voxsmith_find_range(stream, placed->channels[channel].range)) {
      return voxsmith_refuse_for_memory(job->refusal);
    }
  }
  placed->clips_to_range = true;
  return true;
}

/* The spacing, the resize and the crop, with one interpolation for all. */
static bool resample(placing* job) {
  const voxsmith_settings* settings = job->settings;
  int64_t at_spacing[3];
  if (!find_size_at_spacing(job, at_spacing)) {
    return false;
  }
  int64_t size[3];
  voxsmith_resized_extent(settings, at_spacing, size);
  if (!is_possible(job, (double[]){(double)size[0], (double)size[1], (double)size[2]})) {
    return voxsmith_refuse(job->refusal, "Resize it to less",
                           "once resized it is more than the limit of %d values",
                           VOXSMITH_MOST_ELEMENTS);
  }
  const bool takes_one_size = !job->slides && !settings->crop && settings->resize_count == 0;
  if (job->window != NULL && takes_one_size && nearly_fills_window(job, size)) {
    memcpy(size, job->window, sizeof size);
  }
  const bool is_at_spacing =
      settings->spacing.count > 0 && memcmp(size, at_spacing, sizeof size) == 0;
  voxsmith_placement next = job->placed->placement;
  bool overshoots = false;
  for (int axis = 0; axis < 3; ++axis) {
    next.samplings[axis] = sampling_along(job, axis, size[axis], is_at_spacing);
    overshoots = overshoots || next.samplings[axis].kernel == VOXSMITH_SPLINE_KERNEL;
    next.resampled[axis] = next.kept.extent[axis] = size[axis];
    if (settings->crop && job->window != NULL) {
      next.kept.origin[axis] = voxsmith_crop_start(settings, axis, size[axis] - job->window[axis]);
      next.kept.extent[axis] = job->window[axis];
    }
  }
  if (overshoots && !measure_ranges(job)) {
    return false;
  }
  job->placed->placement = next;
  job->is_resampled = true;
  return true;
}

bool voxsmith_place_scan(const voxsmith_settings* settings, const int64_t* window, bool slides,
                         voxsmith_placed_scan* placed, voxsmith_refusal* refusal) {
  placing job = {settings, window, slides, placed, false, refusal};
  const int64_t channels = placed->scan.voxels.channels;
  placed->placement = voxsmith_plain_placement(placed->scan.voxels.extent);
  placed->channels = calloc((size_t)channels, sizeof *placed->channels);
  if (!voxsmith_suits_channels(settings, channels)) {
    return voxsmith_refuse(refusal, "Give one value, or one for each channel",
                           "the mean or the deviation does not suit its channels");
  }
  bool good = placed->channels != NULL || voxsmith_refuse_for_memory(refusal);
  for (const char* step = voxsmith_steps_names[settings->steps]; good && *step != '\0';) {
    good = *step == 't' ? trim(&job) : *step == 'r' ? resample(&job) : measure_intensities(&job);
    step += strcspn(step, ",");
    step += strspn(step, ",");
  }
  return good;
}

voxsmith_axis_sampling voxsmith_way_back(const voxsmith_placement* placement, int axis,
                                         int64_t seen[2]) {
  const voxsmith_axis_sampling* there = &placement->samplings[axis];
  const int64_t trimmed = placement->trimmed.origin[axis];
  const int64_t cropped = placement->kept.origin[axis];
  const int64_t beyond = placement->resampled[axis] - cropped - placement->kept.extent[axis];
  const voxsmith_axis_sampling back = {
      .lead = -there->first - (double)trimmed,
      .step = there->lead == 0
                  ? 1 / there->step
                  : (double)placement->resampled[axis] / (double)placement->trimmed.extent[axis],
      .first = -there->lead - (double)cropped,
      .ends = {voxsmith_most(-cropped, 0),
               placement->kept.extent[axis] - 1 + voxsmith_least(beyond, 0)},
      .kernel = there->kernel == VOXSMITH_NEAREST_KERNEL ? there->kernel : VOXSMITH_LINEAR_KERNEL};
  seen[0] = trimmed;
  seen[1] = trimmed + placement->trimmed.extent[axis];
  // A crop hides the voxels that are nearest to those which it cut off.
  if (cropped > 0) {
    seen[0] = voxsmith_most(seen[0], (int64_t)ceil((-0.5 - back.first) / back.step - back.lead));
  }
  if (beyond > 0) {
    const double edge = (double)back.ends[1] + 0.5;
    seen[1] = voxsmith_least(seen[1], (int64_t)ceil((edge - back.first) / back.step - back.lead));
  }
  return back;
}
