#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "ir/float/graph.hpp"

namespace voxsmith {

/// That output becomes that input at the next step, which starts at zero.
struct StatePorts {
  std::string input;
  std::string output;
};

struct ImportOptions {
  /// By input name; the empty name stands for a model's only input. A shape may include the batch
  /// axis or leave it out. It binds the symbolic axes, and overrides the others with a note.
  std::map<std::string, std::vector<int64_t>> input_shapes;
  /// The model's outputs to keep, or names of tensors inside it. Empty keeps all its outputs.
  std::vector<std::string> outputs;
  std::vector<StatePorts> states;
};

/// A reason why a model cannot be compiled. The fields are those of an InputError.
struct Blocker {
  std::string subject;  ///< Such as "node 'lstm1' (LSTM)" or "input 'clip'".
  std::string cause;
  std::string remedy;
};

struct Inspection {
  std::vector<Blocker> blockers;
  std::vector<std::string> notes;  ///< Where the result differs from what the file says.
  std::optional<Graph> graph;      ///< Present exactly when there are no blockers.
};

/// Throws InputError only when the file cannot be read as an ONNX model.
Inspection inspect_onnx(const Path& path, const ImportOptions& options = {});

/// Throws one InputError that lists every blocker.
Graph import_onnx(const Path& path, const ImportOptions& options = {});

}  // namespace voxsmith
