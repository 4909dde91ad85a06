#pragma once

#include <functional>

#include "data/formats/video.hpp"
#include "data/sets/open.hpp"
#include "data/sets/preparer.hpp"

/// A long video as windows. docs/video.md has the rules. All throw InputError.
namespace voxsmith {

/// Puts its windows in the place of each long video. Taken in order, they keep only the resized
/// frames that a window has yet to use.
/// For a model with state they are the video's steps, each with its class.
Inputs with_video_windows(const std::shared_ptr<const Cases>& cases, const Preparer& preparer);

/// Calls `use` as soon as each window of a video is complete. The video is read once, and its
/// length need not be known.
void watch_video(VideoStream& video, const std::string& subject, const Preparer& preparer,
                 const std::function<void(const Sample&, const VideoPart&)>& use);

}  // namespace voxsmith
