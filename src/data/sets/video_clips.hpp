#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/formats/video.hpp"
#include "data/sets/preparer.hpp"
#include "data/sets/transforms.hpp"

/// From a video's decoded frames to a model's clips. All throw InputError.
namespace voxsmith {

/// Takes a stream's current frame to an input's height and width, so that no frame is kept at the
/// video's own size.
class FrameReader {
 public:
  FrameReader(const Preparer& preparer, size_t input, std::string subject);

  FloatMap read(VideoStream& video);

 private:
  const Preparer& preparer_;
  size_t input_;
  std::string subject_;
  std::optional<FrameFitter> fitter_;
};

/// One for each input. Throws unless a video can feed them all.
std::vector<FrameReader> frame_readers(const Preparer& preparer, const std::string& subject);

/// Gives a frame of the video, by its number, as the input's FrameReader read it.
using FrameStore = std::function<const FloatMap&(size_t input, int64_t frame)>;

/// The frames of `window` that each input takes.
StoredCase clip_of(const Preparer& preparer, FrameRange window, const FrameStore& frames,
                   const std::string& subject);

/// All of a video as one clip. Its frames stay at their own size for a model that segments, since
/// that is the size of their masks.
StoredCase read_one_clip(const Path& path, const Preparer& preparer);

/// Several looks at a video, whose scores are averaged.
struct VideoViews {
  int64_t clips = 1;  ///< Evenly spaced, from the first frame to the last.
  int64_t crops = 1;  ///< Evenly spaced along the side that has the most to spare.

  int64_t count() const { return clips * crops; }
};

void for_each_view(const Path& path, const Preparer& preparer, const VideoViews& views,
                   const std::function<void(const Sample&)>& use);

}  // namespace voxsmith
