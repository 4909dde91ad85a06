#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace voxsmith::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kBarWidth = 24;
constexpr auto kRedrawInterval = std::chrono::milliseconds(100);
/// A log of a long activity gets a line this often, so that it is seen to be alive.
constexpr auto kLogInterval = std::chrono::seconds(60);

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole >= 3600) {
    return fmt::format("{} h {:02} min", whole / 3600, whole % 3600 / 60);
  }
  return whole >= 60 ? fmt::format("{} min {:02} s", whole / 60, whole % 60)
                     : fmt::format("{} s", whole);
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

class ProgressLine {
 public:
  void update(std::string_view activity, int64_t done, int64_t total) {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    const bool is_new = activity != activity_;
    if (is_new || done < latest_done_) {
      activity_ = activity;
      started_ = now;
      first_done_ = done;
    }
    latest_done_ = done;
    if (!is_new && now - shown_ < (on_terminal_ ? kRedrawInterval : kLogInterval)) {
      return;
    }
    shown_ = now;
    if (on_terminal_) {
      draw(done, total, now);
    } else if (is_new) {
      fmt::print(stderr, "{}\n", printable(activity_));
    } else {
      fmt::print(stderr, "{}: {} of {}{}\n", printable(activity_), done, total,
                 time_left(done, total, now));
    }
  }

  void print_above(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    if (drawn_) {
      fmt::print(stderr, "\r\x1b[K");
      drawn_ = false;
    }
    fmt::print(stderr, "{}", text);
  }

 private:
  /// Counts from the first step seen, since a resumed run does not start at zero.
  std::string time_left(int64_t done, int64_t total, Clock::time_point now) const {
    if (done <= first_done_ || done >= total) {
      return "";
    }
    const double elapsed = std::chrono::duration<double>(now - started_).count();
    return fmt::format(", {} left", duration_text(elapsed * (total - done) / (done - first_done_)));
  }

  void draw(int64_t done, int64_t total, Clock::time_point now) {
    std::string line = printable(activity_);
    if (total > 0) {
      const int64_t filled = std::clamp<int64_t>(done * kBarWidth / total, 0, kBarWidth);
      line += fmt::format(" [{:<{}}] {}%{}", std::string(filled, '#'), kBarWidth,
                          done * 100 / total, time_left(done, total, now));
    }
    fmt::print(stderr, "\r{}\x1b[K", line.substr(0, terminal_columns() - 1));
    drawn_ = true;
  }

  std::mutex mutex_;
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool drawn_ = false;
  std::string activity_;
  int64_t first_done_ = 0;
  int64_t latest_done_ = 0;
  Clock::time_point started_;
  Clock::time_point shown_;
};

ProgressLine& progress_line() {
  static ProgressLine line;
  return line;
}

/// A signal handler may do next to nothing, so it only wakes a thread through this pipe.
std::array<int, 2> signal_pipe{};

void forward_signal(int number) {
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = write(signal_pipe[1], &byte, 1);
}

void await_signal() {
  char number = 0;
  while (read(signal_pipe[0], &number, 1) != 1) {
  }
  discard_staged_outputs();
  print_message(
      "voxsmith: interrupted. The same command picks up from its last checkpoint, if any.");
  // Dying of the signal, unlike exiting, also stops the shell loop that ran the command.
  std::signal(number, SIG_DFL);
  signal_running_processes(number);
  std::raise(number);
}

}  // namespace

flow::WarningLog& shown_warnings() {
  static flow::WarningLog log;
  return log;
}

flow::Feedback terminal_feedback() {
  return shown_warnings().watch({
      .progress = [](std::string_view activity, int64_t done,
                     int64_t total) { progress_line().update(activity, done, total); },
      .note = print_message,
      .warn = [](std::string_view text) { print_message(fmt::format("warning: {}", text)); },
  });
}

void clear_progress() {
  progress_line().print_above("");
}

void print_message(std::string_view message) {
  progress_line().print_above(printable(message) + (message.ends_with('\n') ? "" : "\n"));
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, '?');
  return result;
}

void clean_up_on_interrupt() {
  ensure(pipe(signal_pipe.data()) == 0, "a pipe can be opened");
  std::thread(await_signal).detach();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that the caller ignores, as nohup does, stays ignored.
    if (std::signal(number, forward_signal) == SIG_IGN) {
      std::signal(number, SIG_IGN);
    }
  }
}

}  // namespace voxsmith::cli
