#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "data/formats/file_kind.hpp"
#include "data/formats/scan_files.hpp"
#include "data/formats/table.hpp"
#include "data/formats/text.hpp"
#include "data/sets/class_numbers.hpp"
#include "data/sets/label_column.hpp"
#include "data/sets/listing.hpp"
#include "data/sets/names.hpp"

namespace voxsmith {
namespace {

constexpr uintmax_t kMostTableBytes = 256 << 20;
/// The first file's name must come within this many rows.
constexpr size_t kMostLeadingRows = 100;
constexpr size_t kMostColumns = 4096;

using Rows = std::span<const TableRow>;

/// The columns whose headings are among `names`, in the order of those, whatever their case, spaces
/// and underscores.
std::vector<size_t> find_columns(const TableRow& header,
                                 std::initializer_list<std::string_view> names) {
  std::vector<std::string> headings;
  for (const std::string& cell : header.cells) {
    headings.push_back(lower_case(cell));
    std::erase_if(headings.back(), [](unsigned char letter) { return std::isalnum(letter) == 0; });
  }
  std::vector<size_t> columns;
  for (const std::string_view name : names) {
    for (size_t column = 0; column < headings.size(); ++column) {
      if (headings[column] == name) {
        columns.push_back(column);
      }
    }
  }
  return columns;
}

struct Columns {
  std::optional<size_t> path;
  std::optional<size_t> split;
  std::vector<size_t> labels;  ///< Classes and masks, the likeliest first.
  std::vector<size_t> others;

  bool any() const { return path || split || !labels.empty(); }
};

Columns headed_columns(const TableRow& header) {
  const auto first = [&](std::initializer_list<std::string_view> names) {
    const std::vector<size_t> columns = find_columns(header, names);
    return columns.empty() ? std::nullopt : std::optional(columns[0]);
  };
  return {
      first({"path", "filepath", "videopath", "imagepath", "file", "filename", "video", "clip",
             "image", "scan"}),
      first({"split", "subset", "set", "partition"}),
      find_columns(header, {"label",        "labels",    "mask",       "maskpath",   "labelpath",
                            "segmentation", "seg",       "classid",    "classindex", "classidx",
                            "classnumber",  "labelid",   "labelindex", "labelidx",   "class",
                            "classname",    "labelname", "category",   "action",     "tag",
                            "target"})};
}

/// A list's rows, without its comments.
class Table {
 public:
  explicit Table(const Path& path) : path_(path) {
    const std::string bytes = read_file(path, kMostTableBytes);
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    std::string_view text = bytes;
    while (text.starts_with(kByteOrderMark)) {
      text.remove_prefix(kByteOrderMark.size());
    }
    for (TableRow& row : parse_table(text, find_separator(text), text.size() + 1)) {
      if (row.swallows_rest) {
        throw InputError(subject(row), "a quote is never closed", "Close it, or remove it");
      }
      if (row.cells.size() > kMostColumns) {
        throw InputError(subject(row),
                         fmt::format("it has more than the limit of {} cells", kMostColumns),
                         "List one file in each row");
      }
      if (!is_comment(row)) {
        rows_.push_back(std::move(row));
      } else if (has_a_sample(row)) {
        commented_lines_.push_back(std::to_string(row.line));
      }
    }
  }

  Rows rows() const { return rows_; }
  /// Of the comments that name a sample.
  const std::vector<std::string>& commented_lines() const { return commented_lines_; }

  std::string subject(const TableRow& row) const {
    return fmt::format("{}, line {}", path_.string(), row.line);
  }

  /// Empty unless the cell names a file that exists.
  Path file_named(std::string cell) const {
    std::ranges::replace(cell, '\\', '/');
    std::error_code ignored;
    const Path path = path_.parent_path() / cell;
    const bool is_series = !cell.empty() && is_dicom_folder(path);
    return is_series || std::filesystem::is_regular_file(path, ignored) ? path : Path();
  }

  bool names_a_sample(const std::string& cell) const {
    if (has_sample_ending(cell)) {
      return true;
    }
    const Path file = file_named(cell);
    const FileKind kind = file.empty() ? FileKind::kText : identify(file).kind;
    return kind != FileKind::kText && kind != FileKind::kDocument;
  }

  bool has_a_sample(const TableRow& row) const {
    return std::ranges::any_of(row.cells, [&](const auto& cell) { return names_a_sample(cell); });
  }

  Path resolve(const TableRow& row, std::optional<size_t> column) const {
    const std::string name = row.cell(column);
    Path file = file_named(name);
    if (file.empty()) {
      const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 128; });
      throw InputError(subject(row),
                       fmt::format("{:?} is not an array, scan or video that exists", name),
                       is_ascii ? "Give paths from the list's own folder"
                                : "Save the list as UTF-8, with accents stored as in the file's "
                                  "name (macOS keeps them apart from their letters)");
    }
    return file;
  }

 private:
  /// "#N/A" is a cell that went wrong, "#1.avi" may be a file, and "#" may head the row numbers.
  bool is_comment(const TableRow& row) const {
    const std::string& first = row.cells[0];
    const bool is_overflow = first.find_first_not_of('#') == first.npos && first.size() > 1;
    return first.starts_with('#') && !is_spreadsheet_error(first) && file_named(first).empty() &&
           !(is_overflow && has_a_sample(row)) && !(first == "#" && headed_columns(row).path);
  }

  /// The separator that sets a file's name apart in a row of the most cells. A space counts only if
  /// nothing else does, since names have spaces too.
  char find_separator(std::string_view text) const {
    char best = ',';
    size_t most = 0;
    for (const char separator : {',', ';', '\t', '|', ' '}) {
      const std::vector<TableRow> rows = parse_table(text, separator, kMostLeadingRows);
      const auto first = std::ranges::find_if(
          rows, [&](const TableRow& row) { return !is_comment(row) && has_a_sample(row); });
      if (first != rows.end() && first->cells.size() > most && (separator != ' ' || most == 0)) {
        best = separator;
        most = first->cells.size();
      }
    }
    return best;
  }

  Path path_;
  std::vector<TableRow> rows_;
  std::vector<std::string> commented_lines_;
};

/// What the headings leave open follows from the samples' rows: the first file is the sample, and a
/// column of split names gives the split.
void complete_columns(Columns& columns, const Table& table, Rows rows) {
  const TableRow& first = rows.front();
  for (size_t column = 0; column < first.cells.size(); ++column) {
    if (column == columns.path || column == columns.split ||
        std::ranges::count(columns.labels, column) > 0) {
      continue;
    }
    const auto names_split = [&](const TableRow& row) { return !!split_named(row.cell(column)); };
    const auto is_filled = [&](const TableRow& row) { return !row.cell(column).empty(); };
    if (!columns.path && table.names_a_sample(first.cells[column])) {
      columns.path = column;
    } else if (!columns.split && (names_split(first) ||
                                  2 * std::ranges::count_if(rows, names_split) >= rows.size())) {
      columns.split = column;
    } else if (std::ranges::any_of(rows, is_filled)) {
      columns.others.push_back(column);
    }
  }
}

struct LabelColumn {
  std::optional<size_t> column;
  bool holds_masks = false;
};

LabelColumn find_labels(const Table& table, Rows rows, Columns columns, bool headed,
                        const LabelsWanted& wanted, const std::string& subject) {
  if (!headed && columns.others.size() == 1) {
    columns.labels.swap(columns.others);
  }
  if (columns.labels.empty() && !columns.others.empty()) {
    throw LabelError(
        table.subject(rows.front()), "it is not clear which column holds the labels",
        "Head the columns path, label and split, or remove those that are none of these");
  }
  std::vector<size_t> masks;
  std::vector<size_t> classes;
  for (const size_t column : columns.labels) {
    const auto is_mask = [&](const TableRow& row) {
      return !label_number(row.cell(column)) && table.names_a_sample(row.cell(column));
    };
    if (std::ranges::any_of(rows, [&](const auto& row) { return !row.cell(column).empty(); })) {
      (std::ranges::any_of(rows, is_mask) ? masks : classes).push_back(column);
    }
  }
  if (!masks.empty() && (wanted.masks || classes.empty())) {
    return {masks[0], true};
  }
  if (classes.empty()) {
    return {};
  }
  return {choose_label_column(rows, classes, columns.others, wanted.classes, subject)};
}

ListedFile read_row(const Table& table, const TableRow& row, const Columns& columns,
                    const LabelColumn& labels) {
  ListedFile file{.path = table.resolve(row, columns.path)};
  if (columns.split) {
    const auto split = split_named(row.cell(columns.split));
    if (!split) {
      throw InputError(table.subject(row),
                       fmt::format("{:?} is not a split", row.cell(columns.split)),
                       "Write train, val or test");
    }
    file.split = *split;
  }
  if (!labels.holds_masks) {
    file.label = row.cell(labels.column);
  } else if (!row.cell(labels.column).empty()) {
    file.mask = about_labels([&] { return table.resolve(row, labels.column); });
  }
  return file;
}

/// Above the first sample of a list without headings, a row is a title or a sample that went wrong.
/// Returns the lines that pass as titles.
std::vector<std::string> title_lines(const Table& table, Rows above, Rows rows,
                                     const Columns& columns) {
  std::vector<std::string> lines;
  for (const TableRow& title : above) {
    const auto shares_a_label = [&](size_t column) {
      const std::string cell = title.cell(column);
      return !cell.empty() && std::ranges::any_of(rows, [&](const TableRow& row) {
        return row.cell(column) == cell;
      });
    };
    if (is_spreadsheet_error(title.cell(columns.path)) ||
        std::ranges::any_of(columns.others, shares_a_label)) {
      table.resolve(title, columns.path);
    }
    lines.push_back(std::to_string(title.line));
  }
  return lines;
}

}  // namespace

Listing list_table(const Path& path, const LabelsWanted& wanted) {
  const Table table(path);
  const Rows all = table.rows();
  const auto has_a_sample = [&](const TableRow& row) { return table.has_a_sample(row); };
  const size_t first = std::ranges::find_if(all, has_a_sample) - all.begin();
  if (first == all.size() || first >= kMostLeadingRows) {
    throw InputError(
        path.string(),
        fmt::format("no row names an array, a scan or a video, of the first {}", kMostLeadingRows),
        "List one file in each row, such as clips/a.mp4,3, and save the list as UTF-8");
  }
  // A row between the headings and the first sample is a sample too, and a bad one.
  size_t start = first;
  while (start > 0 && !headed_columns(all[start - 1]).any()) {
    --start;
  }
  const bool headed = start > 0;
  Columns columns = headed ? headed_columns(all[start - 1]) : Columns{};
  // Lists that were joined repeat their headings.
  std::vector<TableRow> rows;
  std::ranges::copy_if(
      all.subspan(headed ? start : first), std::back_inserter(rows),
      [&](const TableRow& row) { return !headed || row.cells != all[start - 1].cells; });
  complete_columns(columns, table, Rows(rows).subspan(headed ? first - start : 0));

  Listing listing;
  const LabelColumn labels = wanted.classes > 0
                                 ? find_labels(table, rows, columns, headed, wanted, path.string())
                                 : LabelColumn{};
  for (const TableRow& row : rows) {
    listing.files.push_back(read_row(table, row, columns, labels));
  }

  std::vector<std::string> lines = title_lines(table, all.first(headed ? 0 : first), rows, columns);
  std::ranges::copy(table.commented_lines(), std::back_inserter(lines));
  if (!lines.empty()) {
    listing.notes.push_back(fmt::format("{}: these lines are taken for titles or comments: {}",
                                        path.string(), name_some(lines)));
  }
  for (size_t column = 0; column < all[first].cells.size(); ++column) {
    const std::string& cell = all[first].cells[column];
    const bool is_label = wanted.classes > 0
                              ? column == labels.column
                              : !headed || std::ranges::count(columns.labels, column) > 0;
    if (column != columns.path && !is_label && has_sample_ending(cell)) {
      listing.notes.push_back(fmt::format("{}: the files in column {}, such as {}, are not used",
                                          path.string(), column + 1, cell));
    }
  }
  return listing;
}

std::vector<Path> files_in_table(const Path& path) {
  const Table table(path);
  std::vector<Path> files;
  for (const TableRow& row : table.rows()) {
    for (const std::string& cell : row.cells) {
      if (Path file = table.file_named(cell); !file.empty()) {
        files.push_back(std::move(file));
      }
    }
  }
  return files;
}

}  // namespace voxsmith
