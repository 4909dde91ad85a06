#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <sstream>
#include <variant>

#include "base/embedded_file.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/overloaded.hpp"
#include "base/suggest.hpp"
#include "base/toml.hpp"
#include "engine/board/board.hpp"

namespace voxsmith {

std::span<const EmbeddedFile> board_files();

namespace {

constexpr int64_t kFormatVersion = 1;
/// This also bounds how deeply dotted keys can nest.
constexpr size_t kMostFileBytes = 16384;
constexpr std::array<std::string_view, 3> kFamilyNames{"xilinx7", "ultrascale_plus", "ecp5"};

using Names = std::vector<std::string>;

struct Field {
  std::string key;  ///< "table.name", or just the name at the top level.
  std::variant<int64_t*, double*, bool*, std::string*, Family*, Names*> value;
  bool required = true;  ///< In a file that has no base.
};

/// The file format, declared once for reading and for writing.
std::vector<Field> fields_of(Board& board) {
  EngineConfig& engine = board.engine;
  MemorySystem& memory = board.memory;
  return {{"name", &board.name},
          {"description", &board.description, false},
          {"family", &board.family},
          {"part", &board.part},
          {"clock_mhz", &board.clock_mhz},
          {"engines", &board.engines, false},
          {"available.dsp", &board.available.dsp},
          {"available.bram", &board.available.bram},
          {"available.uram", &board.available.uram, false},
          {"available.lut", &board.available.lut},
          {"available.ff", &board.available.ff},
          {"engine.lanes", &engine.lanes},
          {"engine.double_rate", &engine.double_rate, false},
          {"engine.buffer_words", &engine.buffer_words},
          {"engine.buffer_in_uram", &engine.buffer_in_uram, false},
          {"engine.ring_entries", &engine.ring_entries},
          {"engine.access_words", &engine.access_words},
          {"engine.ports", &engine.ports},
          {"engine.port_bytes", &engine.port_bytes},
          {"engine.burst_beats", &engine.burst_beats},
          {"engine.outstanding", &engine.outstanding},
          {"memory.ports", &memory.ports},
          {"memory.port_bytes", &memory.port_bytes},
          {"memory.outstanding", &memory.outstanding},
          {"memory.contiguous_bytes", &memory.contiguous_bytes},
          {"memory.peak_mb_per_s", &memory.peak_mb_per_s},
          {"memory.access_bytes", &memory.access_bytes},
          {"memory.read_efficiency", &memory.read_efficiency},
          {"memory.write_efficiency", &memory.write_efficiency},
          {"memory.read_latency_ns", &memory.read_latency_ns},
          {"memory.write_latency_ns", &memory.write_latency_ns},
          {"memory.turnaround_ns", &memory.turnaround_ns},
          {"host.step_us", &board.host.step_us, false},
          {"host.value_ns", &board.host.value_ns, false},
          {"host.resize_ns", &board.host.resize_ns, false},
          {"host.pack_ns", &board.host.pack_ns, false},
          {"host.unpack_ns", &board.host.unpack_ns, false},
          {"host.measured", &board.host.measured, false}};
}

std::optional<Board> find_builtin(const std::string& name) {
  for (const EmbeddedFile& file : board_files()) {
    if (Path(file.name).stem() == lower_case(name)) {
      return parse_board(std::string(file.text), std::string(file.name));
    }
  }
  return std::nullopt;
}

class BoardReader {
 public:
  BoardReader(const std::string& text, const std::string& subject)
      : subject_(subject), document_(parse_toml(text, subject)) {
    for (const auto& [key, node] : document_) {
      if (const toml::table* table = node.as_table()) {
        for (const auto& [inner_key, inner] : *table) {
          add(fmt::format("{}.{}", key.str(), inner_key.str()), inner);
        }
      } else {
        add(std::string(key.str()), node);
      }
    }
  }

  Board read() const {
    check_version();
    const bool has_base = nodes_.contains("base");
    Board board = has_base ? base() : Board{};
    const std::vector<Field> fields = fields_of(board);
    refuse_unknown_keys(fields);
    for (const Field& field : fields) {
      if (nodes_.contains(field.key)) {
        std::visit([&](auto* value) { assign(field.key, *value); }, field.value);
      } else if (field.required && !has_base) {
        throw InputError(subject_, fmt::format("the key {} is missing", field.key),
                         "Add it, or start from a built-in board with base = \"pynq-z2\"");
      }
    }
    validate_board(board, subject_);
    return board;
  }

 private:
  void add(const std::string& key, const toml::node& node) {
    if (!nodes_.emplace(lower_case(key), &node).second) {
      throw InputError(subject_, fmt::format("the key {} is given twice", lower_case(key)),
                       "Letter case does not matter: keep one of them");
    }
  }

  void check_version() const {
    int64_t version = kFormatVersion;
    if (nodes_.contains("version")) {
      assign("version", version);
    }
    if (version != kFormatVersion) {
      throw InputError(subject_, fmt::format("its format version is {}", version),
                       fmt::format("This release of Voxsmith reads version {}", kFormatVersion));
    }
  }

  Board base() const {
    std::string name;
    assign("base", name);
    std::optional<Board> board = find_builtin(name);
    if (!board) {
      throw InputError(subject_, fmt::format("its base \"{}\" is not a built-in board", name),
                       suggest_name(name, builtin_board_names()));
    }
    return *board;
  }

  void refuse_unknown_keys(const std::vector<Field>& fields) const {
    Names known{"version", "base"};
    for (const Field& field : fields) {
      known.push_back(field.key);
    }
    for (const auto& [key, node] : nodes_) {
      if (std::ranges::count(known, key) == 0) {
        // A key in the wrong table is found by its last part.
        const bool is_slip = closest_name(key, known).has_value();
        const std::string wanted = is_slip ? key : key.substr(key.rfind('.') + 1);
        throw InputError(
            subject_, fmt::format("line {} has the unknown key {}", node->source().begin.line, key),
            suggest_name(wanted, known));
      }
    }
  }

  template <class Value>
  Value convert(const std::string& key, const toml::node& node, std::string_view kind) const {
    const std::optional<Value> value = node.value<Value>();
    if (!value || node.is_boolean() != std::is_same_v<Value, bool>) {
      throw wrong_kind(key, kind);
    }
    return *value;
  }

  InputError wrong_kind(const std::string& key, std::string_view kind) const {
    return {subject_,
            fmt::format("{} on line {} is not {}", key, nodes_.at(key)->source().begin.line, kind),
            "Put text in double quotes, and numbers, true and false without them"};
  }

  void assign(const std::string& key, int64_t& value) const {
    value = convert<int64_t>(key, *nodes_.at(key), "a whole number");
  }
  void assign(const std::string& key, double& value) const {
    value = convert<double>(key, *nodes_.at(key), "a number");
  }
  void assign(const std::string& key, bool& value) const {
    value = convert<bool>(key, *nodes_.at(key), "true or false");
  }
  void assign(const std::string& key, std::string& value) const {
    value = convert<std::string>(key, *nodes_.at(key), "text");
  }

  void assign(const std::string& key, Family& value) const {
    std::string name;
    assign(key, name);
    const auto* found = std::ranges::find(kFamilyNames, lower_case(name));
    if (found == kFamilyNames.end()) {
      throw InputError(subject_, fmt::format("the family \"{}\" is unknown", name),
                       suggest_name(name, Names(kFamilyNames.begin(), kFamilyNames.end())));
    }
    value = static_cast<Family>(found - kFamilyNames.begin());
  }

  void assign(const std::string& key, Names& value) const {
    constexpr std::string_view kKind = "a list of names, such as [\"S_AXI_HP0\"]";
    const toml::array* array = nodes_.at(key)->as_array();
    if (array == nullptr) {
      throw wrong_kind(key, kKind);
    }
    value.clear();
    for (const toml::node& element : *array) {
      value.push_back(convert<std::string>(key, element, kKind));
    }
  }

  const std::string& subject_;
  toml::table document_;
  std::map<std::string, const toml::node*> nodes_;  ///< By their keys in lower case.
};

std::string toml_text(std::string_view text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value<std::string>(text),
                                 toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string format_value(const Field& field) {
  return std::visit(
      Overloaded{[](const std::string* text) { return toml_text(*text); },
                 [](const Family* family) { return toml_text(kFamilyNames[size_t(*family)]); },
                 [](const Names* names) {
                   return fmt::format("[{}]",
                                      fmt::join(std::views::transform(*names, toml_text), ", "));
                 },
                 [](const auto* number) { return fmt::format("{}", *number); }},
      field.value);
}

}  // namespace

std::vector<std::string> builtin_board_names() {
  Names names;
  for (const EmbeddedFile& file : board_files()) {
    names.push_back(Path(file.name).stem().string());
  }
  return names;
}

Board load_board(const std::string& name_or_path) {
  if (std::optional<Board> board = find_builtin(name_or_path)) {
    return *board;
  }
  const Path path(name_or_path);
  std::error_code ignored;
  if (!path.has_parent_path() && !path.has_extension() && !std::filesystem::exists(path, ignored)) {
    throw InputError(name_or_path, "neither a built-in board nor a file",
                     suggest_name(name_or_path, builtin_board_names()));
  }
  return parse_board(read_file(path, kMostFileBytes), name_or_path);
}

Board parse_board(const std::string& toml, const std::string& subject) {
  if (toml.size() > kMostFileBytes) {
    throw InputError(subject, fmt::format("a board file has at most {} bytes", kMostFileBytes),
                     "Check that this is the right file");
  }
  return BoardReader(toml, subject).read();
}

std::string format_board(const Board& board) {
  Board copy = board;
  std::string text = fmt::format("version = {}\n", kFormatVersion);
  std::string open_table;
  for (const Field& field : fields_of(copy)) {
    const size_t dot = field.key.find('.');
    if (dot != std::string::npos && field.key.substr(0, dot) != open_table) {
      open_table = field.key.substr(0, dot);
      text += fmt::format("\n[{}]\n", open_table);
    }
    text += fmt::format("{} = {}\n", field.key.substr(dot + 1), format_value(field));
  }
  return text;
}

}  // namespace voxsmith
