extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "data/formats/text.hpp"
#include "data/formats/video.hpp"

namespace voxsmith {
namespace {

/// Playlists and scripts, which open other files and addresses, are left out.
constexpr const char* kFormats =
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,flv,asf,ogg,mxf,dv,nut,ivf,rm,h264,hevc,m4v,mjpeg,"
    "yuv4mpegpipe,gif,apng,image2,jpeg_pipe,png_pipe,bmp_pipe,webp_pipe,pgm_pipe,ppm_pipe";
constexpr int64_t kMostPixels = int64_t{1} << 26;
constexpr double kSteepestSlope = 0.0175;  // One degree.
constexpr double kLeastSlackSeconds = 0.1;
constexpr double kUsualFrameRate = 25;  // What the ffmpeg command assumes.

/// FFmpeg's functions for freeing take the address of the pointer.
template <class Object, auto kFree>
struct Free {
  void operator()(Object* object) const { kFree(&object); }
};
template <class Object, auto kFree>
using Owned = std::unique_ptr<Object, Free<Object, kFree>>;
using Frame = Owned<AVFrame, av_frame_free>;

/// What a player does to a stored frame, in this order.
struct Orientation {
  bool reverses_columns = false;
  bool reverses_rows = false;
  bool transposes = false;
};

/// The times of the packets so far, in seconds.
struct Timeline {
  double end = -HUGE_VAL;  ///< Of any stream, since sound may outlast the picture.
  double latest_frame = HUGE_VAL;
  double longest_frame = 0;

  void add(const AVPacket& packet, const AVStream& stream, bool is_video) {
    const int64_t ticks = packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts;
    if (ticks == AV_NOPTS_VALUE) {
      return;
    }
    const double time = static_cast<double>(ticks) * av_q2d(stream.time_base);
    end = std::max(end, time + static_cast<double>(packet.duration) * av_q2d(stream.time_base));
    if (is_video) {
      longest_frame = std::max(longest_frame, time - latest_frame);
      latest_frame = time;
    }
  }
};

class FfmpegStream final : public VideoStream {
 public:
  explicit FfmpegStream(const Path& path) : path_(path.empty() ? "standard input" : path) {
    AVDictionary* options = nullptr;
    av_dict_set(&options, "protocol_whitelist", path.empty() ? "pipe" : "file", 0);
    av_dict_set(&options, "format_whitelist", kFormats, 0);
    av_dict_set(&options, "pattern_type", "none", 0);
    AVFormatContext* format = nullptr;
    const std::string address = path.empty() ? "pipe:0" : "file:" + path.string();
    const int status = avformat_open_input(&format, address.c_str(), nullptr, &options);
    av_dict_free(&options);
    format_.reset(format);
    if (status == AVERROR_INVALIDDATA || status == AVERROR(EINVAL)) {
      throw corrupt("it is damaged, or neither an array, a NIfTI scan, a video nor a picture");
    }
    check(status);
    check(avformat_find_stream_info(format, nullptr));
    const int best = av_find_best_stream(format, AVMEDIA_TYPE_VIDEO, -1, -1, &codec_, 0);
    if (best == AVERROR_STREAM_NOT_FOUND) {
      throw corrupt("it has no video stream");
    }
    stream_ = format->streams[check(best)];
  }

  std::vector<double> packet_times() override {
    int64_t all = 0;
    std::vector<double> times;
    bool has_clock = true;
    for (int64_t latest = AV_NOPTS_VALUE; next_packet(); ++all) {
      // Raw streams have no times, and those of joined recordings start again.
      has_clock = has_clock && packet_->pts != AV_NOPTS_VALUE && packet_->dts >= latest;
      latest = packet_->dts;
      if ((packet_->flags & AV_PKT_FLAG_DISCARD) == 0) {
        times.push_back(static_cast<double>(packet_->pts) * av_q2d(stream_->time_base));
      }
    }
    // An MP4 file's count is exact. An AVI file's includes frames that were never stored.
    if (all < stream_->nb_frames && std::string_view(format_->iformat->name).starts_with("mov") &&
        std::ssize(times) == all && avio_end_reached()) {
      throw corrupt(fmt::format("it ends after {} of its {} frames", all, stream_->nb_frames));
    }
    require_stated_duration();
    std::ranges::sort(times);
    if (!has_clock || times.size() < 2 || times.front() == times.back()) {
      return evenly_timed(std::ssize(times), nominal_period());
    }
    const double start = times.front();
    times.push_back(times.back() + (times.back() - start) / static_cast<double>(times.size() - 1));
    std::ranges::for_each(times, [&](double& time) { time -= start; });
    return times;
  }

  bool next_frame() override {
    if (!decoder_) {
      open_decoder();
    }
    int status = 0;
    while ((status = avcodec_receive_frame(decoder_.get(), frame_.get())) == AVERROR(EAGAIN)) {
      check(avcodec_send_packet(decoder_.get(), next_packet() ? packet_.get() : nullptr));
    }
    if (status == AVERROR_EOF && width_ == 0) {
      throw corrupt("it has no frames");
    }
    if (status == AVERROR_EOF) {
      return false;
    }
    check(status);
    if (frame_->decode_error_flags != 0) {
      throw corrupt("a frame is damaged");
    }
    advance_clock();
    if (width_ == 0) {
      width_ = frame_->width;
      height_ = frame_->height;
      orientation_ = orientation();
    }
    return true;
  }

  double seconds() const override { return seconds_; }

  Picture picture(bool grey, bool smooth_chroma) override {
    convert(grey, smooth_chroma);
    Picture picture{converted_->data[0], height_, width_, converted_->linesize[0], grey ? 1 : 3};
    if (orientation_.reverses_columns) {
      picture.top_left += (width_ - 1) * picture.column_step;
      picture.column_step = -picture.column_step;
    }
    if (orientation_.reverses_rows) {
      picture.top_left += (height_ - 1) * picture.row_step;
      picture.row_step = -picture.row_step;
    }
    if (orientation_.transposes) {
      std::swap(picture.height, picture.width);
      std::swap(picture.row_step, picture.column_step);
    }
    return picture;
  }

 private:
  double nominal_period() const {
    const AVRational rate = av_guess_frame_rate(format_.get(), stream_, nullptr);
    return 1 / (rate.num > 0 && rate.den > 0 ? av_q2d(rate) : kUsualFrameRate);
  }

  /// Where frames have no times, or their times start again, it goes on at the nominal rate.
  void advance_clock() {
    const int64_t ticks = frame_->best_effort_timestamp;
    const bool has_clock = ticks != AV_NOPTS_VALUE && ticks_ != AV_NOPTS_VALUE && ticks >= ticks_;
    if (width_ > 0) {
      seconds_ += has_clock ? (static_cast<double>(ticks) - static_cast<double>(ticks_)) *
                                  av_q2d(stream_->time_base)
                            : nominal_period();
    }
    ticks_ = ticks;
  }

  /// From the display matrix, which is also how a picture's EXIF orientation arrives.
  Orientation orientation() const {
    const AVPacketSideData* whole =
        av_packet_side_data_get(stream_->codecpar->coded_side_data,
                                stream_->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const AVFrameSideData* own = av_frame_get_side_data(frame_.get(), AV_FRAME_DATA_DISPLAYMATRIX);
    const uint8_t* matrix = own != nullptr ? own->data : whole != nullptr ? whole->data : nullptr;
    if (matrix == nullptr) {
      return {};
    }
    // A pixel at (x, y) is shown at (a x + c y, b x + d y).
    std::array<int32_t, 9> entries{};
    std::memcpy(entries.data(), matrix, sizeof(entries));
    const double a = entries[0];
    const double b = entries[1];
    const double c = entries[3];
    const double d = entries[4];
    const double slope = std::min(std::abs(a), std::abs(b)) / std::max(std::abs(a), std::abs(b));
    if (slope > kSteepestSlope) {
      throw corrupt("it is to be shown at an angle that is not a quarter turn");
    }
    return std::abs(b) > std::abs(a) ? Orientation{b < 0, c < 0, true} : Orientation{a < 0, d < 0};
  }

  /// A file that was cut between two packets shows it only by the duration in its header.
  void require_stated_duration() const {
    const std::string_view format = format_->iformat->name;
    double stated = 0;
    if (format == "avi" && stream_->duration < stream_->nb_frames) {
      // FFmpeg shortens the duration of a file that is smaller than its header says. The count
      // alone proves nothing, since it includes frames that were never stored.
      stated = static_cast<double>(stream_->nb_frames) * av_q2d(stream_->time_base);
    } else if (text::is_one_of(format, {"matroska,webm", "flv", "asf", "mxf"}) &&
               format_->duration_estimation_method == AVFMT_DURATION_FROM_STREAM) {
      stated = static_cast<double>(format_->duration) / AV_TIME_BASE;
    }
    // The last frame may not say how long it lasts.
    const double slack = std::max(kLeastSlackSeconds, 2 * timeline_.longest_frame);
    if (stated > 0 && std::max(timeline_.end, 0.0) + slack < stated) {
      throw corrupt(fmt::format("it ends after {:.2f} of its {:.2f} seconds",
                                std::max(timeline_.end, 0.0), stated));
    }
  }

  /// As the ffmpeg command converts, since models are trained on what that gives: the fields of an
  /// interlaced frame stay woven, and neither tones nor primaries are mapped.
  void convert(bool grey, bool smooth_chroma) {
    frame_->flags &= ~AV_FRAME_FLAG_INTERLACED;
    frame_->color_primaries = AVCOL_PRI_UNSPECIFIED;
    frame_->color_trc = AVCOL_TRC_UNSPECIFIED;
    av_frame_remove_side_data(frame_.get(), AV_FRAME_DATA_MASTERING_DISPLAY_METADATA);
    av_frame_remove_side_data(frame_.get(), AV_FRAME_DATA_DYNAMIC_HDR_PLUS);
    converted_.reset(av_frame_alloc());
    converted_->format = grey ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
    converted_->color_range = AVCOL_RANGE_JPEG;
    converted_->width = width_;
    converted_->height = height_;
    scaler_->flags =
        SWS_BICUBIC | (smooth_chroma ? SWS_ACCURATE_RND | SWS_BITEXACT | SWS_FULL_CHR_H_INT : 0);
    scaler_->threads = 1;
    check(sws_scale_frame(scaler_.get(), converted_.get(), frame_.get()));
  }

  CorruptVideo corrupt(const std::string& reason) const {
    return {path_.string(), "cannot be decoded: " + reason, "Encode or copy it again"};
  }

  int check(int status) const {
    if (status < 0) {
      std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
      av_strerror(status, reason.data(), reason.size());
      throw corrupt(reason.data());
    }
    return status;
  }

  bool avio_end_reached() const { return format_->pb != nullptr && format_->pb->eof_reached != 0; }

  bool next_packet() {
    do {
      av_packet_unref(packet_.get());
      const int status = av_read_frame(format_.get(), packet_.get());
      if (status == AVERROR_EOF) {
        return false;
      }
      check(status);
      timeline_.add(*packet_, *format_->streams[packet_->stream_index],
                    packet_->stream_index == stream_->index);
    } while (packet_->stream_index != stream_->index || packet_->size == 0);
    if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) {
      throw corrupt("it is truncated or damaged");
    }
    return true;
  }

  void open_decoder() {
    decoder_.reset(avcodec_alloc_context3(codec_));
    check(avcodec_parameters_to_context(decoder_.get(), stream_->codecpar));
    decoder_->max_pixels = kMostPixels;
    decoder_->thread_count = 1;
    decoder_->flags |= AV_CODEC_FLAG_BITEXACT;
    check(avcodec_open2(decoder_.get(), codec_, nullptr));
  }

  Path path_;
  Owned<AVFormatContext, avformat_close_input> format_;
  AVStream* stream_ = nullptr;
  const AVCodec* codec_ = nullptr;
  Owned<AVCodecContext, avcodec_free_context> decoder_;
  Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  Frame frame_{av_frame_alloc()};
  Frame converted_;
  Owned<SwsContext, sws_free_context> scaler_{sws_alloc_context()};
  Timeline timeline_;
  int64_t ticks_ = AV_NOPTS_VALUE;  ///< The current frame's, like `seconds_`.
  double seconds_ = 0;
  /// The first frame settles these for all.
  int width_ = 0;
  int height_ = 0;
  Orientation orientation_;
};

}  // namespace

void voxsmith_open_video(const Path& path, std::unique_ptr<VideoStream>& stream) {
  av_log_set_level(AV_LOG_QUIET);
  stream = std::make_unique<FfmpegStream>(path);
}

}  // namespace voxsmith
