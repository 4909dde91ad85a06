#include "base/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <mutex>
#include <set>
#include <system_error>

#include "base/error.hpp"

namespace voxsmith {
namespace {

std::mutex children_mutex;
std::set<pid_t> running_children;

/// A child is forgotten before it is waited for, as its number may then go to another process.
void note_running(pid_t child, bool running) {
  const std::scoped_lock lock(children_mutex);
  if (running) {
    running_children.insert(child);
  } else {
    running_children.erase(child);
  }
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> chunk{};
  while (true) {
    const ssize_t count = read(descriptor, chunk.data(), chunk.size());
    if (count > 0) {
      text.append(chunk.data(), count);
    } else if (count == 0 || errno != EINTR) {
      return text;
    }
  }
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& arguments, const Path& folder) {
  std::vector<char*> pointers;
  for (const std::string& argument : arguments) {
    pointers.push_back(const_cast<char*>(argument.c_str()));
  }
  pointers.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe");
  }
  const auto [reader, writer] = ends;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, writer, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, writer, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(writer);
  if (error != 0) {
    close(reader);
    throw InputError(arguments[0], std::string("cannot be started: ") + std::strerror(error),
                     "Activate the conda environment that has Voxsmith, or put it on PATH");
  }
  note_running(child, true);
  std::string output = read_to_end(reader);
  note_running(child, false);
  close(reader);
  return {wait_for(child), std::move(output)};
}

void run_or_fail(const std::vector<std::string>& arguments, const Path& folder) {
  constexpr size_t kMostShown = 2000;
  const ProcessResult result = run_process(arguments, folder);
  if (result.status != 0) {
    const size_t start = result.output.size() - std::min(result.output.size(), kMostShown);
    throw CheckFailure(fmt::format("{} ended with status {}:\n{}", arguments[0], result.status,
                                   result.output.substr(start)));
  }
}

void signal_running_processes(int number) {
  const std::scoped_lock lock(children_mutex);
  for (const pid_t child : running_children) {
    kill(child, number);
  }
}

}  // namespace voxsmith
