/* The text of the preprocessing settings. Nothing here depends on the program's locale. */
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sample.h"

enum { LARGEST_SIZE = 8192, LARGEST_LABEL = 1 << 24, MOST_DIGITS = 100 };
static const char kSpaces[] = " \t\r\n";

const char* const voxsmith_intensity_names[4] = {"as-stored", "min-max", "z-score",
                                                 "z-score-nonzero"};
const char* const voxsmith_trim_names[3] = {"none", "zeros", "non-positive"};
const char* const voxsmith_resampling_names[3] = {"linear", "nnu-net", "monai"};
const char* const voxsmith_steps_names[6] = {"trim,resample,intensity", "trim,intensity,resample",
                                             "resample,trim,intensity", "resample,intensity,trim",
                                             "intensity,trim,resample", "intensity,resample,trim"};
const char* const voxsmith_windows_names[3] = {"stride", "nnu-net", "monai"};
const char* const voxsmith_blend_names[3] = {"linear", "gaussian", "constant"};
const char* const voxsmith_restore_names[3] = {"scores", "probabilities", "nearest"};
const char* const voxsmith_mask_names[3] = {"auto", "classes", "regions"};
const char* const voxsmith_sampling_names[2] = {"linspace", "middles"};
const char* const voxsmith_antialias_names[3] = {"auto", "on", "off"};

/* Each take_ function moves `text` past what it has read. */
static bool take_mark(const char** text, const char* marks) {
  *text += strspn(*text, kSpaces);
  if (**text == '\0' || strchr(marks, **text) == NULL) {
    return false;
  }
  *text += 1 + strspn(*text + 1, kSpaces);
  return true;
}

static bool take_integer(const char** text, int64_t least, int64_t most, int64_t* value) {
  const size_t digits = strspn(*text, "0123456789");
  *value = digits > 0 ? strtoll(*text, NULL, 10) : -1;
  *text += digits;
  return *value >= least && *value <= most;
}

static bool take_decimal(const char** text, float* value) {
  const char* start = *text;
  const int length = (int)strspn(start, "0123456789.e+-");
  const int whole = (int)strspn(start, "0123456789e+-");
  const int point = whole < length ? 1 : 0;
  *text += length;
  // strtof wants the locale's own decimal point.
  char local[MOST_DIGITS + 8];
  snprintf(local, sizeof local, "%.*s%s%.*s", whole, start,
           point ? localeconv()->decimal_point : "", length - whole - point, start + whole + point);
  char* end = NULL;
  *value = strtof(local, &end);
  return length <= MOST_DIGITS && end != local && *end == '\0' && isfinite(*value);
}

/* A decimal or a fraction. */
static bool take_real(const char** text, float* value) {
  float denominator = 1;
  if (!take_decimal(text, value) || (take_mark(text, "/") && !take_decimal(text, &denominator)) ||
      denominator == 0) {
    return false;
  }
  *value /= denominator;
  return isfinite(*value);
}

static bool set_list(voxsmith_channel_values* list, const char* text, float must_exceed) {
  free((void*)list->values);
  // A value and its comma take two letters at least.
  float* values = calloc(strlen(text) / 2 + 1, sizeof *values);
  *list = (voxsmith_channel_values){0, values};
  do {
    float value = 0;
    if (values == NULL || !take_real(&text, &value) || value <= must_exceed) {
      return false;
    }
    values[list->count++] = value;
  } while (take_mark(&text, ","));
  return *text == '\0';
}

static bool set_axes(voxsmith_settings* settings, const char* text) {
  text += *text == 'n' ? 1 : 0;
  memset(settings->axes, 0, sizeof settings->axes);
  for (size_t index = 0; text[index] != '\0'; ++index) {
    const char letter = text[index] == 't' ? 'D' : (char)(text[index] - 'a' + 'A');
    if (strchr("cdthw", text[index]) == NULL || strchr(settings->axes, letter) != NULL) {
      return false;
    }
    settings->axes[index] = letter;
    settings->depth_is_time |= text[index] == 't';
  }
  return *text != '\0';
}

static bool set_orientation(voxsmith_settings* settings, const char* text) {
  memset(settings->orientation, 0, sizeof settings->orientation);
  if (strcmp(text, "keep") == 0) {
    memcpy(settings->orientation, text, sizeof "keep");
    return true;
  }
  if (strlen(text) != 3 || !strpbrk(text, "lr") || !strpbrk(text, "ap") || !strpbrk(text, "is")) {
    return false;
  }
  for (int index = 0; index < 3; ++index) {
    settings->orientation[index] = (char)(text[index] - 'a' + 'A');
  }
  return true;
}

static bool set_frame_step(voxsmith_settings* settings, const char* text) {
  return take_integer(&text, 0, LARGEST_SIZE, &settings->frame_step) && *text == '\0';
}

static bool set_resize(voxsmith_settings* settings, const char* text) {
  settings->resize_count = 0;
  do {
    if (settings->resize_count == 3 ||
        !take_integer(&text, 1, LARGEST_SIZE, &settings->resize[settings->resize_count])) {
      return false;
    }
    ++settings->resize_count;
  } while (take_mark(&text, "x,"));
  return *text == '\0';
}

static bool is(const char* text, const char* word) {
  return strcmp(text, word) == 0;
}

static bool set_crop(voxsmith_settings* settings, const char* text) {
  settings->crop = is(text, "center") || is(text, "centre") || is(text, "true");
  return settings->crop || is(text, "none") || is(text, "false");
}

static bool choose(const char* text, const char* const* words, int count, int* chosen) {
  for (int index = 0; index < count; ++index) {
    if (is(text, words[index])) {
      *chosen = index;
      return true;
    }
  }
  return false;
}

static bool set_intensity(voxsmith_settings* settings, const char* text) {
  int chosen = 0;
  const bool good = choose(text, voxsmith_intensity_names, 4, &chosen);
  settings->intensity = (voxsmith_intensity)chosen;
  return good;
}

static bool set_trim(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_trim_names, 3, &settings->trim);
}

static bool set_windows(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_windows_names, 3, &settings->windows);
}

static bool set_blend(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_blend_names, 3, &settings->blend);
}

static bool set_mask(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_mask_names, 3, &settings->mask);
}

static bool set_resampling(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_resampling_names, 3, &settings->resampling);
}

static bool set_steps(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_steps_names, 6, &settings->steps);
}

static bool set_restore(voxsmith_settings* settings, const char* text) {
  return choose(text, voxsmith_restore_names, 3, &settings->restore);
}

static bool set_trained_window(voxsmith_settings* settings, const char* text) {
  for (int axis = 0; axis < 3; ++axis) {
    if ((axis > 0 && !take_mark(&text, "x,")) ||
        !take_integer(&text, 1, LARGEST_SIZE, &settings->trained_window[axis])) {
      return false;
    }
  }
  return *text == '\0';
}

static bool set_spacing(voxsmith_settings* settings, const char* text) {
  settings->keep_spacing = is(text, "keep");
  settings->spacing.count = 0;
  return settings->keep_spacing || (set_list(&settings->spacing, text, 0) &&
                                    (settings->spacing.count == 1 || settings->spacing.count == 3));
}

static bool set_range(voxsmith_channel_values* ends, const char* text, float least, float most) {
  ends->count = 0;
  return is(text, "none") ||
         (set_list(ends, text, -INFINITY) && ends->count == 2 && least <= ends->values[0] &&
          ends->values[0] < ends->values[1] && ends->values[1] <= most);
}

static bool set_clip(voxsmith_settings* settings, const char* text) {
  return set_range(&settings->clip, text, -INFINITY, INFINITY);
}

static bool set_clip_percentiles(voxsmith_settings* settings, const char* text) {
  return set_range(&settings->clip_percentiles, text, 0, 100);
}

static bool set_threshold(voxsmith_settings* settings, const char* text) {
  return set_list(&settings->threshold, text, -INFINITY) && settings->threshold.count == 1;
}

static bool set_labels(voxsmith_settings* settings, const char* text) {
  bool good = set_list(&settings->labels, text, -1) && settings->labels.count <= LARGEST_SIZE;
  for (size_t index = 0; good && index < settings->labels.count; ++index) {
    const float label = settings->labels.values[index];
    good = label == floorf(label) && label <= LARGEST_LABEL;
    for (size_t earlier = 0; earlier < index; ++earlier) {
      good = good && settings->labels.values[earlier] != label;
    }
  }
  return good;
}

static bool set_scale(voxsmith_settings* settings, const char* text) {
  return take_real(&text, &settings->scale) && *text == '\0' && settings->scale != 0;
}

static bool set_mean(voxsmith_settings* settings, const char* text) {
  return set_list(&settings->mean, text, -INFINITY);
}

static bool set_deviation(voxsmith_settings* settings, const char* text) {
  return set_list(&settings->deviation, text, 0);
}

static bool set_overlap(voxsmith_settings* settings, const char* text) {
  return take_real(&text, &settings->overlap) && *text == '\0' && settings->overlap >= 0 &&
         settings->overlap <= 0.9F;
}

static bool set_pictures(voxsmith_settings* settings, const char* text) {
  const size_t room = sizeof settings->pictures;
  const int length = snprintf(settings->pictures, room, "%s", is(text, "auto") ? "" : text);
  return *text != '\0' && strchr(text, '\n') == NULL && (size_t)length < room;
}

static bool set_depth(voxsmith_settings* settings, const char* text) {
  settings->depth_is_time = is(text, "time");
  return settings->depth_is_time || is(text, "space");
}

static bool set_frame_sampling(voxsmith_settings* settings, const char* text) {
  const bool middles = is(text, voxsmith_sampling_names[VOXSMITH_MIDDLES]);
  settings->frame_sampling = middles ? VOXSMITH_MIDDLES : VOXSMITH_LINSPACE;
  return is(text, voxsmith_sampling_names[settings->frame_sampling]);
}

static bool set_antialias(voxsmith_settings* settings, const char* text) {
  int chosen = settings->antialias;
  const bool good = choose(text, voxsmith_antialias_names, 3, &chosen);
  settings->antialias = (voxsmith_antialias)chosen;
  return good;
}

static bool set_crop_rounding(voxsmith_settings* settings, const char* text) {
  settings->crop_rounds_down = is(text, "down");
  return settings->crop_rounds_down || is(text, "even");
}

static bool set_chroma(voxsmith_settings* settings, const char* text) {
  settings->smooth_chroma = is(text, "smooth");
  return settings->smooth_chroma || is(text, "ffmpeg");
}

static bool set_seconds(float* seconds, const char* text) {
  return take_real(&text, seconds) && *text == '\0' && *seconds > 0;
}

static bool set_clip_seconds(voxsmith_settings* settings, const char* text) {
  return set_seconds(&settings->clip_seconds, text);
}

static bool set_stride(voxsmith_settings* settings, const char* text) {
  return set_seconds(&settings->stride, text);
}

const voxsmith_option voxsmith_options[VOXSMITH_OPTIONS] = {
    {"axes", "ORDER",
     "the axis order of stored arrays and scans, from the letters C, D (or T), H and W", set_axes},
    {"orientation", "CODE|keep",
     "the directions that a scan's axes are made to run in, such as RAS; by default the "
     "calibration scans'",
     set_orientation},
    {"frame-step", "N", "every Nth frame around a video's middle; 0 spreads them over all of it",
     set_frame_step},
    {"resize", "SIZE", "DxHxW, HxW, or one size for the shorter of height and width", set_resize},
    {"crop", "center|none", "whether to take the centre, at the model's input size", set_crop},
    {"intensity", "as-stored|min-max|z-score|z-score-nonzero",
     "how each sample is scaled by its own statistics", set_intensity},
    {"scale", "X", "a factor for every value, such as 1/255", set_scale},
    {"mean", "X[,X...]", "subtracted after scaling: one value, or one for each channel", set_mean},
    {"deviation", "X[,X...]", "divides last: one value above 0, or one for each channel",
     set_deviation},
    {"overlap", "SHARE", "the overlap of sliding windows, from 0 to 0.9", set_overlap},
    {"pictures", "NAME,...|all|auto", "the inputs that these settings apply to", set_pictures},
    {"depth", "space|time", "whether an array's depth is frames, picked as a video's are",
     set_depth},
    {"frame-sampling", "linspace|middles", "how a clip's frames are spread over a video",
     set_frame_sampling},
    {"antialias", "auto|on|off", "whether shrinking averages; auto is on for pictures, not clips",
     set_antialias},
    {"crop-rounding", "even|down", "how a centre between pixels is rounded; torchvision's is even",
     set_crop_rounding},
    {"chroma", "ffmpeg|smooth", "how a file's colours are decoded; ffmpeg's way is also PyAV's",
     set_chroma},
    {"clip-seconds", "SECONDS", "the length of the training clips; longer videos run in windows",
     set_clip_seconds},
    {"stride", "SECONDS", "the step between a video's windows; by default their length",
     set_stride},
    {"spacing", "D,H,W|keep",
     "the millimetres that scans are resampled to; by default the calibration scans'", set_spacing},
    {"clip", "LOW,HIGH", "an intensity window, or none", set_clip},
    {"clip-percentiles", "LOW,HIGH",
     "a window between percentiles of each sample, such as 0.5,99.5, or none",
     set_clip_percentiles},
    {"threshold", "X",
     "the output above which a region, or the class of a single channel, is present",
     set_threshold},
    {"labels", "0,A,B...",
     "the distinct whole number that stands for each class in masks, such as 0,1,2,4", set_labels},
    {"trained-window", "DxHxW", "the patch size that the model was trained on", set_trained_window},
    {"trim", "none|zeros|non-positive", "the background that is cropped off a scan's sides",
     set_trim},
    {"resampling", "linear|nnu-net|monai",
     "whose grid and interpolation bring a scan to the spacing", set_resampling},
    {"steps", "STEP,STEP,STEP", "the order of a scan's steps; by default trim,resample,intensity",
     set_steps},
    {"windows", "stride|nnu-net|monai", "whose rule places the sliding windows", set_windows},
    {"blend", "linear|gaussian|constant", "how a window's weight falls towards its edges",
     set_blend},
    {"restore", "scores|probabilities|nearest", "what is interpolated back to a scan's own grid",
     set_restore},
    {"mask", "auto|classes|regions",
     "whether output channels compete, or are regions that may overlap", set_mask},
};

/* Cuts the spaces off the end, and skips those at the start. */
static char* trim(char* text) {
  for (size_t end = strlen(text); end > 0 && strchr(kSpaces, text[end - 1]) != NULL; --end) {
    text[end - 1] = '\0';
  }
  return text + strspn(text, kSpaces);
}

static char* copy_text(const char* text, size_t bytes, voxsmith_refusal* refusal) {
  char* copy = calloc(bytes + 1, 1);
  if (copy == NULL) {
    voxsmith_refuse_for_memory(refusal);
  }
  return copy != NULL && bytes > 0 ? memcpy(copy, text, bytes) : copy;
}

/* Underscores may stand for hyphens, as they must in Python. */
static const voxsmith_option* find_option(const char* name, voxsmith_refusal* refusal) {
  char spelled[64];
  snprintf(spelled, sizeof spelled, "%.60s", name);
  for (char* mark = strchr(spelled, '_'); mark != NULL; mark = strchr(mark, '_')) {
    *mark = '-';
  }
  char remedy[sizeof refusal->remedy] = "Use one of";
  for (int index = 0; index < VOXSMITH_OPTIONS; ++index) {
    if (is(spelled, voxsmith_options[index].name)) {
      return &voxsmith_options[index];
    }
    const size_t used = strlen(remedy);
    snprintf(remedy + used, sizeof remedy - used, "%s %s", index > 0 ? "," : "",
             voxsmith_options[index].name);
  }
  voxsmith_refuse(refusal, remedy, "%s: not a preprocessing setting", spelled);
  return NULL;
}

bool voxsmith_change_setting(voxsmith_settings* settings, const char* name, const char* value,
                             voxsmith_refusal* refusal) {
  const voxsmith_option* option = find_option(name, refusal);
  char* lower_case = option != NULL ? copy_text(value, strlen(value), refusal) : NULL;
  if (lower_case == NULL) {
    return false;
  }
  for (char* letter = lower_case; *letter != '\0'; ++letter) {
    *letter = *letter >= 'A' && *letter <= 'Z' ? (char)(*letter - 'A' + 'a') : *letter;
  }
  const bool good = option->set(settings, trim(lower_case));
  free(lower_case);
  char remedy[sizeof refusal->remedy];
  snprintf(remedy, sizeof remedy, "Give %s: %s", option->value_name, option->help);
  return good ||
         voxsmith_refuse(refusal, remedy, "--%s: cannot be \"%.100s\"", option->name, value);
}

static bool parse_line(voxsmith_settings* settings, char* line, voxsmith_refusal* refusal) {
  if (*line == '\0' || *line == '#') {
    return true;
  }
  char* equals = strchr(line, '=');
  if (equals == NULL) {
    return voxsmith_refuse(refusal, "Write NAME = VALUE", "\"%.100s\" is not a setting", line);
  }
  *equals = '\0';
  return voxsmith_change_setting(settings, trim(line), trim(equals + 1), refusal);
}

static const voxsmith_settings kDefaults = {.scale = 1, .overlap = 0.25F};

static bool parse_lines(const char* text, size_t bytes, voxsmith_settings* settings,
                        voxsmith_refusal* refusal) {
  char* copy = copy_text(text, bytes, refusal);
  bool good = copy != NULL && (strlen(copy) == bytes ||
                               voxsmith_refuse(refusal, "Write plain text", "it has a zero byte"));
  for (size_t start = 0; good && start < bytes;) {
    char* line = copy + start;
    const size_t length = strcspn(line, "\n");
    line[length] = '\0';
    start += length + 1;
    good = parse_line(settings, trim(line), refusal);
  }
  free(copy);
  return good;
}

bool voxsmith_parse_settings(const char* text, size_t bytes, voxsmith_settings* settings,
                             voxsmith_refusal* refusal) {
  *settings = kDefaults;
  return parse_lines(text, bytes, settings, refusal);
}

bool voxsmith_parse_stored_settings(const char* text, size_t bytes, voxsmith_settings* settings,
                                    voxsmith_refusal* refusal) {
  *settings = kDefaults;
  set_pictures(settings, "all");
  settings->frame_sampling = VOXSMITH_MIDDLES;
  settings->antialias = VOXSMITH_OFF;
  settings->crop_rounds_down = true;
  settings->smooth_chroma = true;
  return parse_lines(text, bytes, settings, refusal);
}

void voxsmith_free_settings(voxsmith_settings* settings) {
  free((void*)settings->mean.values);
  free((void*)settings->deviation.values);
  free((void*)settings->spacing.values);
  free((void*)settings->clip.values);
  free((void*)settings->clip_percentiles.values);
  free((void*)settings->threshold.values);
  free((void*)settings->labels.values);
}
