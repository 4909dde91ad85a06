/* What a segmentation's scores mean, on the scan's own grid. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scan.h"

/* A channel of it, a rival and the labels fit in a small processor's second cache. */
static const int64_t kTileSize[3] = {32, 16, 64};

int64_t voxsmith_class_count(const voxsmith_settings* settings, int64_t channels) {
  return channels == 1 || settings->mask == VOXSMITH_MASK_OF_REGIONS ? channels + 1 : channels;
}

/* Otherwise each is a region: class 0 is what none covers, and the last one wins. */
static bool channels_compete(const voxsmith_blending* job) {
  return voxsmith_class_count(job->settings, job->channels) == job->channels;
}

static float label_of(const voxsmith_blending* job, int64_t number) {
  const voxsmith_channel_values labels = job->settings->labels;
  return labels.count > 0 ? labels.values[number] : (float)number;
}

static float probability_of(const voxsmith_blending* job, float score) {
  return job->threshold == 0 ? 1 / (1 + expf(-score)) : score / (2 * job->threshold);
}

static void make_probabilities(const voxsmith_blending* job, float* scores, int64_t positions) {
  if (job->threshold == 0 && channels_compete(job)) {
    voxsmith_softmax(&(voxsmith_layout){job->channels, {1, 1, positions}, {positions, 0, 0, 1}},
                     scores);
    return;
  }
  for (int64_t index = 0; index < job->channels * positions; ++index) {
    scores[index] = probability_of(job, scores[index]);
  }
}

static bool restores_probabilities(const voxsmith_blending* job) {
  return job->settings->restore == VOXSMITH_RESTORE_PROBABILITIES &&
         job->content != VOXSMITH_SCORES;
}

static float threshold_of(const voxsmith_blending* job) {
  const voxsmith_channel_values stated = job->settings->threshold;
  const float threshold = stated.count > 0 ? stated.values[0] : job->threshold;
  return restores_probabilities(job) ? probability_of(job, threshold) : threshold;
}

static void fill(float* values, int64_t count, float value) {
  for (int64_t index = 0; index < count; ++index) {
    values[index] = value;
  }
}

static bool write_unseen_tile(const void* argument, int64_t index) {
  const voxsmith_blending* job = argument;
  const voxsmith_box tile =
      voxsmith_tile(voxsmith_whole_box(job->placement.stored), kTileSize, index);
  float* values = voxsmith_allocate_box(tile, 1);
  if (values == NULL) {
    return false;
  }
  for (int64_t channel = 0; channel < job->result.channels; ++channel) {
    const bool is_certain =
        job->content == VOXSMITH_PROBABILITIES && channel == 0 && channels_compete(job);
    fill(values, voxsmith_volume(tile.extent),
         job->content == VOXSMITH_LABELS ? label_of(job, 0) : (float)is_certain);
    voxsmith_write_box(values, &job->result, channel, tile);
  }
  free(values);
  return true;
}

bool voxsmith_write_unseen(const voxsmith_blending* job) {
  const int64_t tiles = voxsmith_tile_count(voxsmith_whole_box(job->placement.stored), kTileSize);
  return job->workers.run(job->workers.context, tiles, write_unseen_tile, job);
}

typedef struct {
  const voxsmith_blending* job;
  const voxsmith_axis_sampling* back;
  const float* scores;
  voxsmith_box held;
  voxsmith_box stored;
} restoring;

static float* restored_channel(const restoring* work, const voxsmith_resampler* resampler,
                               int64_t channel) {
  const float* scores = work->scores + channel * voxsmith_volume(work->held.extent);
  return voxsmith_resample(resampler, voxsmith_copy_box(scores, work->held, resampler->source));
}

void voxsmith_claim_voxels(const float* restrict scores, float label, bool competes, int64_t count,
                           float* restrict bars, float* restrict labels) {
  for (int64_t index = 0; index < count; ++index) {
    labels[index] = scores[index] > bars[index] ? label : labels[index];
  }
  for (int64_t index = 0; competes && index < count; ++index) {
    bars[index] = scores[index] > bars[index] ? scores[index] : bars[index];
  }
}

static bool write_labels(const restoring* work, const voxsmith_resampler* resampler) {
  const voxsmith_blending* job = work->job;
  const bool competes = channels_compete(job);
  const int64_t count = voxsmith_volume(resampler->target.extent);
  float* labels = voxsmith_allocate_box(resampler->target, 2);
  if (labels == NULL) {
    return false;
  }
  float* bars = labels + count;
  fill(labels, count, label_of(job, 0));
  fill(bars, count, competes ? -INFINITY : threshold_of(job));
  bool good = true;
  for (int64_t channel = 0; good && channel < job->channels; ++channel) {
    float* scores = restored_channel(work, resampler, channel);
    good = scores != NULL;
    if (good) {
      voxsmith_claim_voxels(scores, label_of(job, competes ? channel : channel + 1), competes,
                            count, bars, labels);
    }
    free(scores);
  }
  voxsmith_write_box(labels, &job->result, 0, resampler->target);
  free(labels);
  return good;
}

static bool write_channels(const restoring* work, const voxsmith_resampler* resampler) {
  const voxsmith_blending* job = work->job;
  const int64_t count = voxsmith_volume(resampler->target.extent);
  float* all = voxsmith_allocate_box(resampler->target, job->channels);
  bool good = all != NULL;
  for (int64_t channel = 0; good && channel < job->channels; ++channel) {
    float* scores = restored_channel(work, resampler, channel);
    good = scores != NULL;
    if (good) {
      memcpy(all + channel * count, scores, (size_t)count * sizeof *scores);
    }
    free(scores);
  }
  if (good && job->content == VOXSMITH_PROBABILITIES && !restores_probabilities(job)) {
    make_probabilities(job, all, count);
  }
  for (int64_t channel = 0; good && channel < job->channels; ++channel) {
    voxsmith_write_box(all + channel * count, &job->result, channel, resampler->target);
  }
  free(all);
  return good;
}

static bool write_seen_tile(const void* argument, int64_t index) {
  const restoring* work = argument;
  voxsmith_resampler resampler;
  const bool good =
      voxsmith_make_resampler(work->back, voxsmith_tile(work->stored, kTileSize, index),
                              &resampler) &&
      (work->job->content == VOXSMITH_LABELS ? write_labels : write_channels)(work, &resampler);
  voxsmith_free_resampler(&resampler);
  return good;
}

bool voxsmith_write_seen(const voxsmith_blending* job, const voxsmith_axis_sampling back[3],
                         float* scores, voxsmith_box held, voxsmith_box stored) {
  // Unless they are interpolated, the largest probability is that of the largest logit.
  const bool needs_only_logits = job->content == VOXSMITH_LABELS && channels_compete(job) &&
                                 voxsmith_only_moves(&back[0]) && voxsmith_only_moves(&back[1]) &&
                                 voxsmith_only_moves(&back[2]);
  if (restores_probabilities(job) && !needs_only_logits) {
    make_probabilities(job, scores, voxsmith_volume(held.extent));
  }
  return job->workers.run(job->workers.context, voxsmith_tile_count(stored, kTileSize),
                          write_seen_tile, &(restoring){job, back, scores, held, stored});
}
