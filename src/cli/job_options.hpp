#pragma once

#include "cli/options.hpp"
#include "flow/compile.hpp"
#include "flow/prune.hpp"
#include "flow/run.hpp"

/// The options that two commands share because they fill in the same job.
namespace voxsmith::cli {

Options compile_options(flow::CompileJob& job);
Options pruning_options(flow::PruneSettings& settings, flow::DataSource& data);
Options backend_options(flow::RunSettings& settings);

}  // namespace voxsmith::cli
