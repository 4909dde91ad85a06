#include "flow/outputs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "base/file_error.hpp"
#include "base/staging.hpp"
#include "base/suggest.hpp"
#include "bundle/write_bundle.hpp"
#include "data/formats/file_kind.hpp"
#include "data/sets/open.hpp"
#include "onnx/model.hpp"

namespace voxsmith::flow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kChooseAnother = "Choose another name for the output";

bool has_ending_of(OutputKind kind, const Path& file) {
  static const std::multimap<OutputKind, std::string> kEndings{
      {OutputKind::kResults, ".npy"}, {OutputKind::kResults, ".npz"},
      {OutputKind::kResults, ".nii"}, {OutputKind::kResults, ".nii.gz"},
      {OutputKind::kModel, ".onnx"},  {OutputKind::kBoard, ".toml"}};
  return std::ranges::any_of(kEndings, [&](const auto& ending) {
    return ending.first == kind && lower_case(file.string()).ends_with(ending.second);
  });
}

/// As `docker run -v FILE:FILE` makes one. Nothing can be renamed onto it.
bool is_mount_point(const Path& file) {
  struct statx status{};
  return statx(AT_FDCWD, file.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

void require_replaceable(const Path& output) {
  if (!output.has_filename() || !fs::is_regular_file(output)) {
    throw FileError(output, fs::is_directory(output) ? EISDIR : EINVAL,
                    "cannot be written: it is not a regular file", "Give the path of a file");
  }
  if (access(output.c_str(), W_OK) != 0) {
    throw cannot_write(output, errno);
  }
  if (is_mount_point(output)) {
    throw FileError(output, EBUSY, "cannot be replaced: it is a mount point",
                    "Mount the folder that holds it instead");
  }
}

/// Whatever the names, through links and hard links too.
void refuse_inputs(const Path& output, const std::vector<Path>& inputs) {
  for (const Path& input : inputs) {
    if (std::error_code absent; fs::equivalent(input, output, absent)) {
      throw InputError(output.string(), "it is an input too, and would be overwritten",
                       kChooseAnother);
    }
  }
}

bool lies_within(const Path& path, const Path& folder) {
  std::error_code error;
  const Path relative = fs::relative(path, folder, error);
  return !error && !relative.empty() && *relative.begin() != "..";
}

}  // namespace

void require_output_file(const Path& output, OutputKind kind, const Sources& sources) {
  const Path place = resolved_destination(output);
  require_writable_folder(place.parent_path(), output);
  if (output.has_filename() && !fs::exists(place)) {
    return;
  }
  require_replaceable(output);
  refuse_inputs(output, {sources.model, sources.board_file});
  if (!sources.data.empty()) {
    refuse_inputs(output, files_read_by(sources.data));
  }
  if (is_part_of_bundle(place)) {
    throw InputError(output.string(), "it is part of a bundle, and would be overwritten",
                     kChooseAnother);
  }
  if (fs::is_empty(place) || is_recorded_output(place, kind)) {
    return;
  }
  if (!sources.model.empty() && !fs::is_directory(sources.model)) {
    refuse_inputs(output, onnx_io::read_model(sources.model).weight_files);
  }
  if (!has_ending_of(kind, place)) {
    throw InputError(output.string(),
                     "it is not an earlier output of this command, and would be overwritten",
                     "Choose another name for the output, or delete the file");
  }
}

void write_text(const Path& output, OutputKind kind, std::string_view text,
                const Feedback& feedback) {
  const auto write = [&](const Path& staged) { write_file(staged, text); };
  std::ranges::for_each(write_output_file(output, kind, write), feedback.warn);
}

Notices write_model(const Path& output, const OutputWriter& write) {
  require_output_file(output, OutputKind::kModel, {});
  const Path place = resolved_destination(output);
  return write_output_folder(
      place.parent_path(), OutputKind::kModel,
      [&](const Path& staged) { write(staged / place.filename()); }, [] { return EarlierFiles{}; });
}

void require_outside(const Path& output, const Path& folder) {
  if (!output.empty() && lies_within(fs::absolute(output), folder)) {
    throw InputError(output.string(), fmt::format("it is {} or lies inside it", folder.string()),
                     "Choose another folder for the output");
  }
}

void require_output_folder(const Path& output) {
  // A command that was killed before the folder existed staged beside it.
  remove_abandoned_staging(resolved_destination(output).parent_path());
  require_writable_folder(output, output);
}

void require_mask_folder(const Path& output, const Sources& sources) {
  if (fs::exists(output) && !fs::is_directory(output)) {
    throw InputError(output.string(), "it is a file, and the masks need a folder", kChooseAnother);
  }
  const auto lies_in_output = [&](const Path& file) {
    std::error_code absent;
    return fs::equivalent(fs::absolute(file).parent_path(), output, absent);
  };
  if (lies_within(fs::absolute(output), sources.data) ||
      lies_within(fs::absolute(output), sources.model) ||
      std::ranges::any_of(files_read_by(sources.data), [&](const Path& file) {
        return has_scan_ending(file) && lies_in_output(file);
      })) {
    throw InputError(output.string(), "the masks would lie among the inputs",
                     "Choose another folder for the output");
  }
  require_output_folder(output);
}

void require_output_bundle(const Path& output, const Sources& sources) {
  if (output.empty()) {
    throw InputError("--output", "it is missing", "Name the bundle's folder with -o");
  }
  require_bundle_destination(output);
  require_output_folder(output);
  for (const Path& input : {sources.model, sources.data}) {
    if (!input.empty() && fs::exists(output) && lies_within(input, output)) {
      throw InputError(
          output.string(),
          fmt::format("it holds the input {}, which a new bundle could replace", input.string()),
          "Choose another folder for the output");
    }
  }
}

}  // namespace voxsmith::flow
