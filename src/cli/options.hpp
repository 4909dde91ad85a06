#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "cli/command.hpp"
#include "engine/board/board.hpp"
#include "flow/inputs.hpp"

/// Options write to the settings that they are given, which must outlive them.
namespace voxsmith::cli {

using Options = std::vector<Option>;

Option flag(std::string names, std::string help, bool& value);
Option path(std::string names, std::string value_name, std::string help, Path& value);
Option required(Option option);

/// Both throw InputError, naming the option, for anything but a finite number of at least `least`.
double parse_number(const std::string& option, const std::string& text, double least);
int64_t parse_integer(const std::string& option, const std::string& text, int64_t least);

/// `Value` is a double or an optional one.
template <class Value>
Option number(const std::string& name, std::string value_name, std::string help, Value& value,
              double least = 0) {
  return {name, std::move(value_name), std::move(help),
          [=, &value](const std::string& text) { value = parse_number(name, text, least); }};
}

/// `Value` is an integer or an optional one.
template <class Value>
Option integer(const std::string& name, std::string help, Value& value, int64_t least = 0) {
  return {name, "N", std::move(help),
          [=, &value](const std::string& text) { value = parse_integer(name, text, least); }};
}

/// `Value` is what `parse` returns, or an optional one. flow/names.hpp has most of the parsers.
template <class Value, class Parsed>
Option choice(std::string name, std::string choices, std::string help, Value& value,
              Parsed (*parse)(const std::string&)) {
  return {std::move(name), std::move(choices), std::move(help),
          [parse, &value](const std::string& text) { value = parse(text); }};
}

std::vector<std::string> split(const std::string& text, std::string_view separators);

/// The positional MODEL, --input-shape and --outputs.
Options model_options(flow::ModelSource& model, std::string help = "The ONNX model");
Option state_option(flow::ModelSource& model);
Option board_option(std::function<void(Board)> set);
/// --board, which is required, and --clock-mhz.
Options board_options(Board& board);
/// --data, which is required, and the preprocessing flags.
Options data_options(flow::DataSource& data, std::string help);
/// They also fill in `data.named_settings`.
Options preprocessing_flags(flow::DataSource& data);

Options join(std::initializer_list<Options> groups);

}  // namespace voxsmith::cli
