#include "data/sets/video_clips.hpp"

#include <fmt/format.h>
#include <frames.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace voxsmith {
namespace {

struct Decoded {
  std::vector<double> times;  ///< Of each frame, and of the end.
  std::vector<FrameRange> windows;
  std::vector<std::map<int64_t, FloatMap>> frames;  ///< For each input, by their number.

  FrameStore store() const {
    return
        [this](size_t input, int64_t frame) -> const FloatMap& { return frames[input].at(frame); };
  }
};

/// Place `index` of `count`, from 0 to `spare`. One alone is in the middle.
int64_t spread(int64_t spare, int64_t count, int64_t index) {
  return count == 1 ? spare / 2 : (2 * index * spare + count - 1) / (2 * (count - 1));
}

std::vector<FrameRange> spaced_windows(const Preparer& preparer, int64_t clips,
                                       const std::vector<double>& times) {
  const int64_t total = std::ssize(times) - 1;
  if (clips == 1) {
    return {{0, total}};
  }
  const voxsmith_cutter rule = preparer.picker().cutter();
  if (rule.span == 0 && rule.length == 0) {
    throw InputError("--clips", "it is not known how long a clip is",
                     "Give --frame-step, as in the model's paper, or --clip-seconds");
  }
  const int64_t timed =
      std::llround(std::min(rule.length / times.back(), 1.0) * static_cast<double>(total));
  const int64_t span = std::clamp<int64_t>(rule.span > 0 ? rule.span : timed, 1, total);
  std::vector<FrameRange> windows;
  for (int64_t clip = 0; clip < clips; ++clip) {
    const int64_t first = spread(total - span, clips, clip);
    windows.push_back({first, first + span});
  }
  return windows;
}

/// Decodes every frame, so that damage shows, and keeps those of the windows' clips.
Decoded decode(const Path& path, const Preparer& preparer, std::vector<FrameReader> readers,
               int64_t clips) {
  Decoded decoded{.times = open_video(path)->packet_times()};
  // A second pass is needed only where a packet is not a frame.
  for (int pass = 0; pass < 2; ++pass) {
    const int64_t expected = std::ssize(decoded.times) - 1;
    decoded.windows =
        expected > 0 ? spaced_windows(preparer, clips, decoded.times) : std::vector<FrameRange>{};
    decoded.frames.assign(readers.size(), {});
    for (const FrameRange window : decoded.windows) {
      for (size_t input = 0; input < readers.size(); ++input) {
        for (const int64_t frame : preparer.picker().frames(input, window)) {
          decoded.frames[input].try_emplace(frame);
        }
      }
    }
    const std::unique_ptr<VideoStream> video = open_video(path);
    int64_t count = 0;
    for (; video->next_frame(); ++count) {
      for (size_t input = 0; input < readers.size(); ++input) {
        if (decoded.frames[input].contains(count)) {
          decoded.frames[input][count] = readers[input].read(*video);
        }
      }
    }
    if (count == expected) {
      return decoded;
    }
    decoded.times = retimed(std::move(decoded.times), count);
  }
  throw InputError(path.string(), "it changed while it was in use", "Run again");
}

/// The same settings, for a model that takes the whole of each resized frame.
Preparer without_crop(const Preparer& preparer, const Path& path) {
  if (!preparer.preprocessing().crop) {
    throw InputError("--crops", "the preprocessing has no crop", "Add --crop center");
  }
  Signature model = preparer.model();
  const Dims whole = resized_extent(preparer.preprocessing(), video_shape(path).extent);
  for (ShapedPort& input : model.inputs) {
    for (int axis = 1; axis < 3; ++axis) {
      input.shape.extent[axis] = std::max(input.shape.extent[axis], whole[axis]);
    }
  }
  return {model, preparer.preprocessing()};
}

FloatMap crop_of(const voxsmith_settings& settings, const FloatMap& clip, const Dims& input,
                 int64_t crops, int64_t crop) {
  const Dims& whole = clip.shape.extent;
  Dims origin = centre_origin(settings, whole, {whole[0], input[1], input[2]});
  const int axis = whole[1] - input[1] > whole[2] - input[2] ? 1 : 2;
  if (2 * crop + 1 != crops) {
    origin[axis] = spread(whole[axis] - input[axis], crops, crop);
  }
  return cut(clip, origin, {whole[0], input[1], input[2]});
}

}  // namespace

FrameReader::FrameReader(const Preparer& preparer, size_t input, std::string subject)
    : preparer_(preparer), input_(input), subject_(std::move(subject)) {}

FloatMap FrameReader::read(VideoStream& video) {
  const bool grey = preparer_.model().inputs[input_].shape.channels == 1;
  const Picture picture = video.picture(grey, preparer_.preprocessing().smooth_chroma);
  if (!fitter_) {
    const Shape clip{grey ? 1 : 3,
                     {preparer_.picker().count(input_), picture.height, picture.width}};
    const Dims extent = preparer_.prepared_extent(input_, clip, subject_);
    const bool keeps_size = preparer_.model().segments();
    fitter_.emplace(keeps_size ? Preprocessing{} : preparer_.preprocessing(), clip,
                    keeps_size ? clip.extent : extent);
  }
  return fitter_->fitted(picture);
}

std::vector<FrameReader> frame_readers(const Preparer& preparer, const std::string& subject) {
  std::vector<FrameReader> readers;
  for (size_t input = 0; input < preparer.model().inputs.size(); ++input) {
    if (!preparer.picker().is_picture(input)) {
      throw InputError(subject,
                       fmt::format("a video cannot feed the input '{}', which is no picture",
                                   preparer.model().inputs[input].port.name),
                       "Give an .npz with an array for each input");
    }
    readers.emplace_back(preparer, input, subject);
  }
  return readers;
}

StoredCase clip_of(const Preparer& preparer, FrameRange window, const FrameStore& frames,
                   const std::string& subject) {
  StoredCase stored{.subject = subject, .is_resized = !preparer.model().segments()};
  for (size_t input = 0; input < preparer.model().inputs.size(); ++input) {
    const std::vector<int64_t> picked = preparer.picker().frames(input, window);
    Shape shape = frames(input, picked[0]).shape;
    shape.extent[0] = std::ssize(picked);
    FloatMap clip{shape, std::vector<float>(shape.elements())};
    for (int64_t index = 0; index < std::ssize(picked); ++index) {
      copy_frame(frames(input, picked[index]), 0, clip, index);
    }
    stored.inputs.push_back(std::move(clip));
  }
  return stored;
}

StoredCase read_one_clip(const Path& path, const Preparer& preparer) {
  const FramePicker& picker = preparer.picker();
  const Decoded decoded = decode(path, preparer, frame_readers(preparer, path.string()), 1);
  const int64_t total = decoded.windows[0].end;
  const int64_t span = picker.cutter().span;
  const int64_t seen = span > 0 ? std::min(span, total) : total;
  // A clip of one picture is the middle frame, which for an even count is the later of two.
  const int64_t first = span == 1 ? picker.frames(0, {0, total})[0] : (total - seen) / 2;
  StoredCase clip = clip_of(preparer, {0, total}, decoded.store(), path.string());
  clip.findings = {
      .is_short = total < std::max(span, picker.longest()) && total != picker.longest(),
      .is_still = total == 1 && clip.inputs[0].shape.extent[0] > 1,
      .video = VideoPart{decoded.times[first], decoded.times[first + seen], total,
                         decoded.times.back()}};
  return clip;
}

void for_each_view(const Path& path, const Preparer& preparer, const VideoViews& views,
                   const std::function<void(const Sample&)>& use) {
  const Preparer reading = views.crops > 1 ? without_crop(preparer, path) : preparer;
  const Decoded decoded =
      decode(path, preparer, frame_readers(reading, path.string()), views.clips);
  for (const FrameRange window : decoded.windows) {
    const StoredCase whole = clip_of(preparer, window, decoded.store(), path.string());
    for (int64_t crop = 0; crop < views.crops; ++crop) {
      StoredCase view{.subject = whole.subject, .is_resized = true};
      for (size_t input = 0; input < whole.inputs.size(); ++input) {
        view.inputs.push_back(crop_of(preparer.picker().settings(), whole.inputs[input],
                                      preparer.model().inputs[input].shape.extent, views.crops,
                                      crop));
      }
      use(preparer.prepare(std::move(view)));
    }
  }
}

}  // namespace voxsmith
