#include "data/sets/folder_walk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/file_error.hpp"
#include "data/formats/file_kind.hpp"
#include "data/formats/scan_files.hpp"
#include "data/formats/text.hpp"
#include "data/sets/names.hpp"

namespace voxsmith {
namespace {

namespace fs = std::filesystem;

bool is_litter(const std::string& name) {
  return name.starts_with("._") || name.starts_with(".git") || name.starts_with("~$") ||
         name.ends_with(":Zone.Identifier") ||
         text::is_one_of(lower_case(name),
                         {".ds_store", "__macosx", "icon\r", "thumbs.db", "ehthumbs.db",
                          "desktop.ini", "$recycle.bin", "system volume information", "@eadir",
                          "lost+found", ".directory", ".ipynb_checkpoints", "__pycache__"});
}

bool could_be_a_sample(const Path& file) {
  const FileKind kind = identify(file).kind;
  if (kind == FileKind::kArchive) {
    return !is_folder(file.parent_path() / stem_of(file));
  }
  return kind != FileKind::kText && kind != FileKind::kDocument;
}

void add_series(const Path& folder, FolderContents& contents) {
  contents.files.push_back(folder);
  for (const Path& entry : folder_entries(folder)) {
    if (!is_dicom_file(entry)) {
      contents.passed_over.push_back(entry);
    }
  }
}

/// `seen` gives the first path to each folder so far.
void walk(const Path& folder, std::map<Path, Path>& seen, FolderContents& contents) {
  if (is_dicom_folder(folder)) {
    add_series(folder, contents);
    return;
  }
  std::error_code ignored;
  const auto [earlier, is_new] = seen.emplace(fs::canonical(folder, ignored), folder);
  if (!is_new) {
    throw InputError(folder.string(),
                     fmt::format("through a link it is the same folder as {}, whose samples would "
                                 "count twice",
                                 earlier->second.string()),
                     "Remove the link");
  }
  const std::vector<Path> entries = folder_entries(folder);
  if (entries.empty()) {
    contents.passed_over.push_back(folder);
  }
  for (const Path& entry : entries) {
    if (is_hidden(entry)) {
      contents.passed_over.push_back(entry);
    } else if (is_folder(entry)) {
      walk(entry, seen, contents);
    } else if (scan_header_of(entry) == entry) {
      (could_be_a_sample(entry) ? contents.files : contents.passed_over).push_back(entry);
    }
  }
}

}  // namespace

std::vector<Path> folder_entries(const Path& folder) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!is_litter(entry->path().filename().string())) {
      entries.push_back(entry->path());
    }
  }
  if (error) {
    throw cannot_read(folder, error.value());
  }
  std::ranges::sort(entries, {}, &Path::native);
  return entries;
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_hidden(const Path& path) {
  return path.filename().native().starts_with('.');
}

FolderContents walk_folder(const Path& folder) {
  std::map<Path, Path> seen;
  FolderContents contents;
  walk(folder, seen, contents);
  return contents;
}

void note_passed_over(const Path& folder, const std::vector<Path>& paths,
                      std::vector<std::string>& notes) {
  std::vector<std::string> names;
  for (const Path& path : paths) {
    names.push_back(path.lexically_relative(folder).string());
  }
  if (!names.empty()) {
    notes.push_back(
        fmt::format("{}: these are not used as samples: {}", folder.string(), name_some(names)));
  }
}

}  // namespace voxsmith
