#pragma once

#include <string>

#include "report/report.hpp"

/// Inline SVG for report.html. Colours come from the page's style sheet.
namespace voxsmith::report {

std::string roofline_chart(const Report& report);
std::string timeline_chart(const Deployment& deployment, const Board& board);
std::string block_chart(const BlockPicture& picture);

/// Compute and each stall, side by side. The bar is as long as its share of `longest` cycles.
std::string cycle_bar(const isa::Counters& counters, int64_t longest);
std::string cycle_legend();

/// A plain bar, filled to `share`.
std::string share_bar(double share);

}  // namespace voxsmith::report
