#include "data/sets/video_windows.hpp"

#include <fmt/format.h>
#include <frames.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "data/sets/names.hpp"
#include "data/sets/video_clips.hpp"

namespace voxsmith {
namespace {

/// A video is one clip until it is more than this many times as long as the model's clips.
constexpr double kMuchLonger = 2;
/// Those of Kinetics, the longest of the usual data sets.
constexpr double kLongestUsualClipSeconds = 10;

bool needs_windows(const Path& path, const VideoPart& video, const Preparer& preparer) {
  const Preprocessing& settings = preparer.preprocessing();
  const int64_t span = preparer.picker().cutter().span;
  if (video.frames_in_file <= std::max(span, preparer.picker().longest())) {
    return false;
  }
  if (settings.stride > 0 || !preparer.model().states.empty() ||
      (span == 1 && settings.clip_seconds == 0)) {
    return true;
  }
  double clip_seconds =
      settings.clip_seconds > 0 ? settings.clip_seconds : kLongestUsualClipSeconds;
  if (span > 0) {
    // However long the calibration videos were, a clip sees no more than its span of them.
    clip_seconds = std::min(clip_seconds, kLongestUsualClipSeconds);
  }
  const bool is_long = video.seconds_in_file > kMuchLonger * clip_seconds;
  if (is_long && span == 0 && settings.clip_seconds == 0) {
    throw InputError(
        path.string(),
        fmt::format("it lasts {:.0f} s, and it is not known how long the model's clips are",
                    video.seconds_in_file),
        "Give their length with --clip-seconds, or give --frame-step, to run it in windows. With "
        "the video's own length, it is one clip");
  }
  return is_long;
}

/// One pass over a video, for windows that are asked for in order.
class WindowReader {
 public:
  WindowReader(const Path& path, const std::vector<FrameRange>& windows, const Preparer& preparer)
      : path_(path),
        windows_(windows),
        preparer_(preparer),
        readers_(frame_readers(preparer, path.string())),
        video_(open_video(path)),
        wanted_(preparer.model().inputs.size()),
        kept_(preparer.model().inputs.size()) {}

  bool can_read(const std::vector<FrameRange>& windows, size_t window) const {
    return &windows == &windows_ && window >= latest_;
  }

  Sample read(size_t window) {
    latest_ = window;
    const FrameRange range = windows_[window];
    for (auto& frames : kept_) {
      frames.erase(frames.begin(), frames.lower_bound(range.first));
    }
    while (decoded_ < range.end) {
      decode_frame();
    }
    const auto kept = [&](size_t input, int64_t frame) -> const FloatMap& {
      return kept_[input].at(frame);
    };
    return preparer_.prepare(clip_of(preparer_, range, kept, path_.string()));
  }

 private:
  void decode_frame() {
    if (!video_->next_frame()) {
      throw InputError(path_.string(), "it changed while it was in use", "Run again");
    }
    for (; begun_ < windows_.size() && windows_[begun_].first <= decoded_; ++begun_) {
      for (size_t input = 0; input < wanted_.size() && begun_ >= latest_; ++input) {
        const std::vector<int64_t> frames = preparer_.picker().frames(input, windows_[begun_]);
        wanted_[input].insert(frames.begin(), frames.end());
      }
    }
    for (size_t input = 0; input < wanted_.size(); ++input) {
      if (wanted_[input].erase(decoded_) > 0) {
        kept_[input][decoded_] = readers_[input].read(*video_);
      }
    }
    ++decoded_;
  }

  Path path_;
  const std::vector<FrameRange>& windows_;
  const Preparer& preparer_;
  std::vector<FrameReader> readers_;
  std::unique_ptr<VideoStream> video_;
  int64_t decoded_ = 0;
  size_t begun_ = 0;  ///< The windows whose first frame has been reached.
  size_t latest_ = 0;
  /// For each input, the frames that begun windows wait for, and those that have arrived.
  std::vector<std::set<int64_t>> wanted_;
  std::vector<std::map<int64_t, FloatMap>> kept_;
};

class WindowedSamples final : public Samples {
 public:
  /// A sample of `whole`, and the rows that it becomes.
  struct Source {
    int64_t first_row = 0;
    Path video;
    std::vector<FrameRange> windows;  ///< Empty if it stays one row.
  };

  WindowedSamples(std::shared_ptr<const Samples> whole, std::vector<Source> sources, int64_t rows,
                  Preparer preparer)
      : whole_(std::move(whole)),
        sources_(std::move(sources)),
        rows_(rows),
        preparer_(std::move(preparer)) {}

  int64_t size() const override { return rows_; }
  bool labelled() const override { return whole_->labelled() && !preparer_.model().segments(); }

  bool starts_sequence(int64_t row) const override {
    const auto source = source_of(row);
    return row == source->first_row && whole_->starts_sequence(source - sources_.begin());
  }

  Sample at(int64_t row) const override {
    const auto source = source_of(row);
    if (source->windows.empty()) {
      return whole_->at(source - sources_.begin());
    }
    const auto window = static_cast<size_t>(row - source->first_row);
    const std::scoped_lock lock(mutex_);
    if (!reader_ || !reader_->can_read(source->windows, window)) {
      reader_.emplace(source->video, source->windows, preparer_);
      labels_ = labelled() ? whole_->at(source - sources_.begin()).labels : labels_;
    }
    return {reader_->read(window).inputs, labels_};
  }

 private:
  std::vector<Source>::const_iterator source_of(int64_t row) const {
    return std::ranges::upper_bound(sources_, row, {}, &Source::first_row) - 1;
  }

  std::shared_ptr<const Samples> whole_;
  std::vector<Source> sources_;
  int64_t rows_;
  Preparer preparer_;
  mutable std::mutex mutex_;
  mutable std::optional<WindowReader> reader_;
  mutable std::vector<int32_t> labels_;  ///< Of the reader's video.
};

}  // namespace

Inputs with_video_windows(const std::shared_ptr<const Cases>& cases, const Preparer& preparer) {
  Inputs inputs{cases};
  for (int64_t index = 0; index < cases->size(); ++index) {
    inputs.origins.push_back(cases->origin(index));
  }
  if (std::ranges::none_of(inputs.origins, [](const Origin& origin) { return !!origin.video; })) {
    return inputs;
  }
  std::vector<WindowedSamples::Source> sources;
  std::vector<Origin> rows;
  std::vector<std::string> glanced_at;
  for (Origin& origin : inputs.origins) {
    WindowedSamples::Source& source = sources.emplace_back();
    source.first_row = std::ssize(rows);
    if (!origin.video || !needs_windows(origin.file, *origin.video, preparer)) {
      if (origin.video && kMuchLonger * (origin.video->end_seconds - origin.video->start_seconds) <
                              origin.video->seconds_in_file) {
        glanced_at.push_back(origin.file.string());
      }
      rows.push_back(origin);
      continue;
    }
    const std::vector<double> times =
        retimed(open_video(origin.file)->packet_times(), origin.video->frames_in_file);
    source.video = origin.file;
    source.windows = preparer.picker().windows(times);
    for (const auto [first, end] : source.windows) {
      origin.video->start_seconds = times[first];
      origin.video->end_seconds = times[end];
      rows.push_back(origin);
    }
  }
  if (!glanced_at.empty()) {
    inputs.notes.push_back(fmt::format(
        "only the middle of {} video(s) is looked at, as one clip: {}. --stride SECONDS "
        "runs all of each in windows",
        glanced_at.size(), name_some(glanced_at)));
  }
  inputs.samples = std::make_shared<WindowedSamples>(inputs.samples, std::move(sources),
                                                     std::ssize(rows), preparer);
  inputs.origins = std::move(rows);
  return inputs;
}

void watch_video(VideoStream& video, const std::string& subject, const Preparer& preparer,
                 const std::function<void(const Sample&, const VideoPart&)>& use) {
  voxsmith_cutter cutter = preparer.picker().cutter();
  if (cutter.span == 0 && cutter.length == 0) {
    throw InputError(subject, "it is not known how long the model's clips are",
                     "Give their length with --clip-seconds, or give --frame-step");
  }
  std::vector<FrameReader> readers = frame_readers(preparer, subject);
  std::deque<std::vector<FloatMap>> held;  // For each frame, each input's.
  std::vector<double> times;
  int64_t first = 0;
  const auto seen = [&] {
    return voxsmith_timeline{{first, first + std::ssize(held)}, times.data()};
  };
  const auto kept = [&](size_t input, int64_t frame) -> const FloatMap& {
    return held[frame - first][input];
  };
  const auto use_latest = [&] {
    const auto [start, end] = cutter.latest;
    use(preparer.prepare(clip_of(preparer, {start, end}, kept, subject)),
        {times[start - first], voxsmith_latest_end_seconds(&cutter, seen())});
  };
  while (video.next_frame()) {
    times.push_back(video.seconds());
    held.emplace_back();
    for (FrameReader& reader : readers) {
      held.back().push_back(reader.read(video));
    }
    while (voxsmith_cut_next(&cutter, seen())) {
      use_latest();
    }
    const int64_t unneeded = voxsmith_first_needed(&cutter, seen()) - first;
    held.erase(held.begin(), held.begin() + unneeded);
    times.erase(times.begin(), times.begin() + unneeded);
    first += unneeded;
    if (cutter.span == 0 && held.size() > VOXSMITH_MOST_TIMED_FRAMES) {
      throw InputError(subject, fmt::format("a window has more than {} frames", held.size() - 1),
                       "Check the video's frame rate, or shorten --clip-seconds");
    }
  }
  if (voxsmith_cut_last(&cutter, seen())) {
    use_latest();
  }
}

}  // namespace voxsmith
