#pragma once

#include <cstdint>
#include <vector>

#include "base/shape.hpp"
#include "data/sets/preprocessing.hpp"
#include "data/sets/signature.hpp"

struct voxsmith_cutter;

namespace voxsmith {

struct FrameRange {
  int64_t first = 0;
  int64_t end = 0;
};

/// The runtime's rule for which of a model's inputs are pictures, and which frames each takes.
class FramePicker {
 public:
  /// Throws InputError if it is unclear which inputs the settings are meant for.
  FramePicker(const Signature& model, const Preprocessing& preprocessing);

  /// The preprocessing, as the runtime takes it.
  const voxsmith_settings& settings() const { return *settings_; }
  bool is_picture(size_t input) const { return counts_.at(input) > 0; }
  /// How many frames a picture takes.
  int64_t count(size_t input) const { return counts_.at(input); }
  int64_t longest() const { return longest_; }
  /// Whether clips are picked from arrays too.
  bool picks_from_arrays(bool model_slides) const;

  /// Which of a window's frames the input takes, in order. A short one repeats frames.
  std::vector<int64_t> frames(size_t input, FrameRange window) const;
  FloatMap picked(size_t input, FloatMap video) const;

  /// Its span is a clip's frames whatever the video's length, or 0 if they are spread over a time.
  voxsmith_cutter cutter() const;
  /// `times` has each frame's and the end's. The last window ends with the video.
  std::vector<FrameRange> windows(const std::vector<double>& times) const;

 private:
  std::shared_ptr<const voxsmith_settings> settings_;
  bool has_state_;
  std::vector<int64_t> counts_;
  int64_t longest_ = 0;
};

/// Copies a frame between maps of the same channels, height and width.
void copy_frame(const FloatMap& source, int64_t from, FloatMap& target, int64_t to);

}  // namespace voxsmith
