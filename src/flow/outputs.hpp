#pragma once

#include "base/outputs.hpp"
#include "flow/feedback.hpp"

/// What is refused before long work starts. base/outputs.hpp has the rule for writing.
namespace voxsmith::flow {

/// All that a command reads.
struct Sources {
  Path model;  ///< An ONNX file or a bundle.
  Path data;
  Path board_file;
};

/// Refuses a file that cannot be written, that the command reads, that is part of a bundle, or that
/// is plainly something other than an earlier output of this kind.
void require_output_file(const Path& output, OutputKind kind, const Sources& sources);

/// Writes a file of text, and warns of any that it sets aside.
void write_text(const Path& output, OutputKind kind, std::string_view text,
                const Feedback& feedback);

/// Checks and writes a model that another library makes, with any sidecar that it puts beside it.
Notices write_model(const Path& output, const OutputWriter& write);

/// For a command that copies the whole of `folder`.
void require_outside(const Path& output, const Path& folder);

/// Refuses a folder that cannot be written.
void require_output_folder(const Path& output);

/// Also refuses one that lies in the data or holds any of it, where masks would pass for scans.
void require_mask_folder(const Path& output, const Sources& sources);

/// Also refuses one that is neither empty nor a bundle, or that holds the model or the data.
void require_output_bundle(const Path& output, const Sources& sources);

}  // namespace voxsmith::flow
