#include "base/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <set>

#include "base/error.hpp"

namespace voxsmith {
namespace {

namespace fs = std::filesystem;

InputError cannot_write(const Path& path, const std::string& reason) {
  return {path.string(), "cannot be written: " + reason,
          "Choose a place that is writable and has room"};
}

Path hidden_sibling(const Path& path) {
  static std::atomic<int> serial{0};
  return path.parent_path() /
         fmt::format(".{}-{}.{}", getpid(), serial++, path.filename().string());
}

/// Null if the variable is empty too, since an empty folder would mean the current one.
const char* folder_setting(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

std::mutex staging_mutex;
std::set<Path> staged_paths;

}  // namespace

void require_file(const Path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) {
    throw InputError(path.string(), "cannot be reached: " + error.message(),
                     "Check the links in the path, and the permissions of its folders");
  }
  if (!fs::exists(status)) {
    throw InputError(path.string(), "no such file", "Check the path");
  }
  if (!fs::is_regular_file(status)) {
    throw InputError(path.string(), "not a regular file", "Give the path of a file");
  }
  if (fs::file_size(path, error) == 0) {
    throw InputError(path.string(), "the file is empty", "Save or copy it again");
  }
}

std::string read_file(const Path& path, uintmax_t most_bytes) {
  require_file(path);
  const uintmax_t size = fs::file_size(path);
  if (size > most_bytes) {
    throw InputError(path.string(),
                     fmt::format("its {} bytes are more than the limit of {}", size, most_bytes),
                     "Check that this is the right file");
  }
  std::string bytes(size, '\0');
  std::ifstream stream(path, std::ios::binary);
  if (!stream.read(bytes.data(), static_cast<std::streamsize>(size))) {
    throw InputError(path.string(), fmt::format("cannot be read: {}", std::strerror(errno)),
                     "Check its permissions");
  }
  return bytes;
}

void write_file(const Path& path, std::string_view bytes) {
  StagedOutput output(path);
  std::ofstream stream(output.path(), std::ios::binary);
  stream.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  stream.close();
  if (!stream) {
    throw cannot_write(path, std::strerror(errno));
  }
  output.commit();
}

StagedOutput::StagedOutput(const Path& destination) {
  const std::scoped_lock lock(staging_mutex);
  std::error_code error;
  destination_ = fs::weakly_canonical(fs::absolute(destination, error), error);
  if (!destination_.has_filename()) {
    destination_ = destination_.parent_path();
  }
  if (!error) {
    fs::create_directories(destination_.parent_path(), error);
  }
  if (error) {
    throw cannot_write(destination, error.message());
  }
  // Renaming over a device such as /dev/null would destroy it.
  if (fs::is_other(destination_, error)) {
    throw cannot_write(destination, "it is neither a file nor a folder");
  }
  staged_ = hidden_sibling(destination_);
  staged_paths.insert(staged_);
}

StagedOutput::~StagedOutput() {
  const std::scoped_lock lock(staging_mutex);
  staged_paths.erase(staged_);
  std::error_code ignored;
  fs::remove_all(staged_, ignored);
}

void StagedOutput::commit() {
  const std::scoped_lock lock(staging_mutex);
  std::error_code error;
  const Path previous = hidden_sibling(destination_);
  const bool replaces_folder = fs::is_directory(staged_) && fs::is_directory(destination_);
  if (replaces_folder) {
    fs::rename(destination_, previous, error);
  }
  if (!error) {
    fs::rename(staged_, destination_, error);
  }
  std::error_code ignored;
  if (error) {
    fs::rename(previous, destination_, ignored);
    throw cannot_write(destination_, error.message());
  }
  fs::remove_all(previous, ignored);
}

void discard_staged_outputs() {
  staging_mutex.lock();
  for (const Path& path : staged_paths) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
}

Path cache_folder() {
  if (const char* chosen = folder_setting("VOXSMITH_CACHE")) {
    return chosen;
  }
  if (const char* shared = folder_setting("XDG_CACHE_HOME")) {
    return Path(shared) / "voxsmith";
  }
  const char* home = folder_setting("HOME");
  return (home != nullptr ? Path(home) / ".cache" : fs::temp_directory_path()) / "voxsmith";
}

}  // namespace voxsmith
