/* All that the processor does to a whole scan. As with sample.h, none of it needs an engine, and
 * `voxsmith` calls it too. No step holds the whole scan in floats: each works on a box at a time,
 * and a voxel gets the same bits whichever box it is read in. */
#ifndef VOXSMITH_SCAN_STEPS_H
#define VOXSMITH_SCAN_STEPS_H

#include "sample.h"
#include "voxsmith_scan.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Long work comes as jobs that do not depend on each other, so that the desk can give them to its
 * threads, and a board can see to its engine between them. A job is false when out of memory. */
typedef bool (*voxsmith_job)(const void* argument, int64_t index);
typedef struct {
  void* context;
  bool (*run)(void* context, int64_t count, voxsmith_job job, const void* argument);
} voxsmith_workers;

/* voxels.c */

/* The box of that extent at the origin. */
voxsmith_box voxsmith_whole_box(const int64_t extent[3]);
/* With no voxels if the two do not meet. */
voxsmith_box voxsmith_common_box(voxsmith_box first, voxsmith_box second);
/* The boxes, of `size` at most, that make up `whole`. */
int64_t voxsmith_tile_count(voxsmith_box whole, const int64_t size[3]);
voxsmith_box voxsmith_tile(voxsmith_box whole, const int64_t size[3], int64_t index);

/* The caller frees these. They give NULL when out of memory. */
float* voxsmith_allocate_box(voxsmith_box box, int64_t channels);
float* voxsmith_read_box(const voxsmith_scan* scan, int64_t channel, voxsmith_box box);
/* The box `to` of values that fill `from`, and zero beyond them. */
float* voxsmith_copy_box(const float* values, voxsmith_box from, voxsmith_box to);

void voxsmith_write_box(const float* values, const voxsmith_voxels* target, int64_t channel,
                        voxsmith_box box);

/* turn.c: from a file's i, j and k to the model's D, H and W. It moves no voxel. */

typedef struct {
  int stored_axis[3]; /* For each of D, H and W. */
  bool flipped[3];
  char directions[4];  /* That D, H and W run to, such as "SAR". */
  char orientation[4]; /* The same, before `axes` reorders them. */
} voxsmith_turn;

/* First the axes are made to run nearest to `orientation`, unless it is "" or "keep". Then `axes`
 * names them, unless it is "". */
voxsmith_turn voxsmith_find_turn(const voxsmith_scan* scan, const char* orientation,
                                 const char* axes);
/* The settings' axes as far as they apply to scans. */
const char* voxsmith_scan_axes(const voxsmith_settings* settings);
voxsmith_voxels voxsmith_turn_voxels(const voxsmith_turn* turn, const voxsmith_voxels* voxels);
voxsmith_scan voxsmith_turn_scan(const voxsmith_turn* turn, const voxsmith_scan* scan);
double voxsmith_spacing(const voxsmith_scan* scan, int axis);

/* resample.c */

typedef enum {
  VOXSMITH_LINEAR_KERNEL,
  VOXSMITH_NEAREST_KERNEL,
  VOXSMITH_NEAREST_EVEN_KERNEL, /* A tie goes to the even index. */
  VOXSMITH_SPLINE_KERNEL,       /* Cubic. */
  VOXSMITH_TENT_KERNEL          /* Linear, but as wide as the step, to antialias. */
} voxsmith_kernel;

/* New value i lies at (i + lead) * step + first among the old ones, of which those at the two ends
 * are repeated. nnU-Net rounds in that order too, which decides where two are equally near. */
typedef struct {
  double lead;
  double step;
  double first;
  int64_t ends[2];
  voxsmith_kernel kernel;
} voxsmith_axis_sampling;

/* Whether each new value is an old one, a whole number of places away. */
bool voxsmith_only_moves(const voxsmith_axis_sampling* sampling);
/* The last old value that new value `index` needs. */
int64_t voxsmith_last_source(const voxsmith_axis_sampling* sampling, int64_t index);

/* Makes one box of new values, of any channel, from the box `source` of old ones. */
typedef struct {
  voxsmith_box source;
  voxsmith_box target;
  struct voxsmith_taps* taps[3]; /* NULL along an axis that keeps its values. */
  bool shrinks[3];
} voxsmith_resampler;

/* The caller frees it, after running out of memory too. */
bool voxsmith_make_resampler(const voxsmith_axis_sampling samplings[3], voxsmith_box target,
                             voxsmith_resampler* resampler);
void voxsmith_free_resampler(voxsmith_resampler* resampler);
/* It frees `values` unless it returns them. NULL in or out stands for no memory. */
float* voxsmith_resample(const voxsmith_resampler* resampler, float* values);

/* placement.c and placed_scan.c: the steps between a turned scan and the model's grid. */

/* Spacings this close, as a share, count as one protocol's. */
#define VOXSMITH_SPACING_TOLERANCE 0.1

/* What the steps did to a scan's grid, from which each can be undone. */
typedef struct voxsmith_placement {
  int64_t stored[3];
  voxsmith_box trimmed; /* Of the stored voxels. */
  int64_t resampled[3];
  voxsmith_axis_sampling samplings[3]; /* From `trimmed`. */
  voxsmith_box kept; /* Of the resampled voxels, and zeros beyond them: the model's grid. */
} voxsmith_placement;

/* It leaves every voxel in its place. */
voxsmith_placement voxsmith_plain_placement(const int64_t extent[3]);

/* The way back along one axis: the stored voxels from seen[0] and before seen[1] were shown to the
 * model, and this says where they lie on its grid. */
voxsmith_axis_sampling voxsmith_way_back(const voxsmith_placement* placement, int axis,
                                         int64_t seen[2]);

typedef struct {
  voxsmith_scaling scaling;
  float range[2]; /* A spline's overshoot is clipped to it, as in scikit-image. */
} voxsmith_channel_facts;

typedef struct {
  voxsmith_scan scan;
  voxsmith_placement placement;
  voxsmith_workers workers;
  /* The rest is zero for a scan whose values only move. */
  voxsmith_channel_facts* channels;
  bool scales_stored;
  bool scales_resampled;
  bool clips_to_range;
} voxsmith_placed_scan;

/* Takes the settings' steps in their order, measuring the scan for those that need it. `placed`
 * comes with its scan and its workers, and the caller frees placed->channels, after a refusal too.
 * `window` is the model's input, or NULL if that is not known yet. */
bool voxsmith_place_scan(const voxsmith_settings* settings, const int64_t* window, bool slides,
                         voxsmith_placed_scan* placed, voxsmith_refusal* refusal);

/* Fills `target` with the model's grid from `origin` on, and with zeros beyond that grid. */
bool voxsmith_read_placed(const voxsmith_placed_scan* placed, const int64_t origin[3],
                          const voxsmith_voxels* target);

/* Shows one channel of the model's grid to `visit`, a box at a time and in a fixed order. */
bool voxsmith_visit_placed(const voxsmith_placed_scan* placed, int64_t channel,
                           voxsmith_visit visit, void* state);

/* windows.c. All along one axis. A window that is larger than the whole is centred on it. */

int64_t voxsmith_window_count(const voxsmith_settings* settings, int64_t whole, int64_t window);
int64_t voxsmith_window_start(const voxsmith_settings* settings, int64_t whole, int64_t window,
                              int64_t index);
/* [window's number][position in it]. At each position of the whole they add up to 1. The caller
 * frees them. */
float* voxsmith_window_weights(const voxsmith_settings* settings, int64_t whole, int64_t window);

/* meaning.c: from blended scores to the scan's own grid. */

typedef enum { VOXSMITH_LABELS, VOXSMITH_PROBABILITIES, VOXSMITH_SCORES } voxsmith_content;

typedef struct {
  const voxsmith_settings* settings;
  voxsmith_placement placement;
  int64_t window[3];
  int64_t channels;
  float threshold; /* The model's own: the middle of its outputs' range, or 0 for logits. */
  voxsmith_content content;
  voxsmith_voxels result; /* Of the placement's stored extent. */
  size_t most_bytes;      /* As in voxsmith_mask_scan. */
  voxsmith_workers workers;
} voxsmith_blending;

int64_t voxsmith_class_count(const voxsmith_settings* settings, int64_t channels);
/* `label` takes the voxels at which `scores` pass `bars`. A rival then has those scores to pass. */
void voxsmith_claim_voxels(const float* scores, float label, bool competes, int64_t count,
                           float* bars, float* labels);
/* Fills the result with what stands for a voxel that the model never saw. */
bool voxsmith_write_unseen(const voxsmith_blending* job);
/* Fills the box `stored` of the result, from all channels' `scores` in the box `held` of the
 * model's grid. It may change them. */
bool voxsmith_write_seen(const voxsmith_blending* job, const voxsmith_axis_sampling back[3],
                         float* scores, voxsmith_box held, voxsmith_box stored);

/* blend.c. Windows are numbered in the order in which they must be blended. */

typedef struct voxsmith_blender voxsmith_blender;

/* The caller frees it, after a refusal too. It keeps a copy of `job`. */
bool voxsmith_make_blender(const voxsmith_blending* job, voxsmith_blender** blender,
                           voxsmith_refusal* refusal);
void voxsmith_free_blender(voxsmith_blender* blender);
int64_t voxsmith_blended_windows(const voxsmith_blender* blender);
/* The most that it will hold at once. */
int64_t voxsmith_blending_bytes(const voxsmith_blender* blender);
voxsmith_box voxsmith_blended_window(const voxsmith_blender* blender, int64_t number);
/* Adds a window's scores for `planes` planes of its depth, as [C][planes][H][W]. With its last
 * plane, all that no later window reaches goes into the result. */
bool voxsmith_blend(voxsmith_blender* blender, int64_t number, int64_t first_plane, int64_t planes,
                    const float* scores);

#ifdef __cplusplus
}
#endif

#endif
