#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/shape.hpp"

/// Videos and pictures, through FFmpeg.
namespace voxsmith {

/// The file cannot be decoded from start to end.
class CorruptVideo : public InputError {
 public:
  using InputError::InputError;
};

/// A frame as a player shows it. A pixel's channels are consecutive bytes.
struct Picture {
  const uint8_t* top_left = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int64_t row_step = 0;  ///< In bytes. Either step may be negative.
  int64_t column_step = 0;
};

/// One pass over a file's video. data/video implements it with FFmpeg. All throw CorruptVideo.
class VideoStream {
 public:
  virtual ~VideoStream() = default;
  /// The second at which each packet is shown, from 0, and last that at which the video ends. A
  /// packet is nearly always a frame. It decodes nothing, and uses up the pass.
  virtual std::vector<double> packet_times() = 0;
  /// False after the last frame.
  virtual bool next_frame() = 0;
  /// When the current frame is shown, from 0. It never goes back.
  virtual double seconds() const = 0;
  /// The current frame in RGB or grey, at the first frame's size. It lasts until the next call.
  virtual Picture picture(bool grey, bool smooth_chroma) = 0;
};

/// As packet_times() gives them.
inline std::vector<double> evenly_timed(int64_t frames, double period) {
  std::vector<double> times(frames + 1);
  for (int64_t frame = 0; frame <= frames; ++frame) {
    times[frame] = static_cast<double>(frame) * period;
  }
  return times;
}

/// An empty path is standard input.
std::unique_ptr<VideoStream> open_video(const Path& path);

/// From packet_times() to the times of so many frames. In some interlaced video, a packet is not a
/// frame.
std::vector<double> retimed(std::vector<double> packet_times, int64_t frames);

/// Three channels, and every frame.
Shape video_shape(const Path& path);

/// What the module exports.
extern "C" void voxsmith_open_video(const Path& path, std::unique_ptr<VideoStream>& stream);

}  // namespace voxsmith
