#include "flow/check.hpp"

#include <memory>

#include "cli/options.hpp"

namespace voxsmith::cli {

Command check_command() {
  struct Settings {
    flow::ModelSource model;
    std::optional<Board> board;
  };
  const auto settings = std::make_shared<Settings>();
  Option board = board_option([settings](Board chosen) { settings->board = std::move(chosen); });
  return {.name = "check",
          .summary = "List everything that would stop a model from compiling",
          .examples = {"model.onnx", "unet.onnx --board kv260 --input-shape 1x64x64x64"},
          .options = join({model_options(settings->model), {board}}),
          .run = [settings] { return summarize(flow::check(settings->model, settings->board)); }};
}

}  // namespace voxsmith::cli
