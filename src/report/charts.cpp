#include "report/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/markup.hpp"

namespace voxsmith::report {
namespace {

constexpr int kShades = 4;
constexpr int kLayerColours = 6;

/// Stretches to its box, so its coordinates are those of the data.
std::string stretched(std::string_view style, double width, double height,
                      const std::string& markup) {
  return fmt::format(
      R"(<svg class="{}" viewBox="0 0 {} {}" preserveAspectRatio="none" role="img">{}</svg>)",
      style, width, height, markup);
}

std::string stretch(double start, double length, std::string_view style, const std::string& title) {
  return fmt::format(
      R"(<rect x="{:.2f}" width="{:.2f}" height="1" class="{}"><title>{}</title></rect>)", start,
      length, style, escaped(title));
}

/// Any kept block shows, however few a cell has.
int shade_of(float kept) {
  return static_cast<int>(std::ceil(kept * kShades));
}

}  // namespace

std::string timeline_chart(const Deployment& deployment, const Board& board) {
  constexpr std::array<std::string_view, isa::kQueues> kLabels{
      "Weight fetch", "Input fetch", "Compute", "Vector unit", "Write-back"};
  constexpr double kWidth = 1000;
  constexpr double kThinnest = 0.4;
  const auto total = static_cast<double>(deployment.prediction.cycles);
  std::array<std::string, isa::kQueues> rows;
  for (const Span& span : deployment.prediction.timeline) {
    rows[span.queue] += stretch(kWidth * share(span.start, total),
                                std::max(kWidth * share(span.end - span.start, total), kThinnest),
                                fmt::format("layer{}", span.layer % kLayerColours),
                                deployment.layers.at(span.layer).name);
  }
  std::string markup = R"(<div class="timeline">)";
  for (int queue = 0; queue < isa::kQueues; ++queue) {
    markup +=
        fmt::format("<div>{}</div>{}\n", kLabels[queue], stretched("", kWidth, 1, rows[queue]));
  }
  return markup + fmt::format(R"(<div></div><div class="ticks"><span>0</span><span>{}</span>)"
                              "<span>{}</span></div></div>",
                              time_text(total / 2, board), time_text(total, board));
}

std::string block_chart(const BlockPicture& picture) {
  if (picture.kept.empty()) {
    return "";
  }
  std::array<std::string, kShades + 1> paths;
  for (int64_t row = 0; row < picture.rows; ++row) {
    const float* cells = &picture.kept[row * picture.columns];
    for (int64_t start = 0, end = 0; start < picture.columns; start = end) {
      while (end < picture.columns && shade_of(cells[end]) == shade_of(cells[start])) {
        ++end;
      }
      paths[shade_of(cells[start])] += fmt::format("M{} {}H{}v1H{}z", start, row, end, start);
    }
  }
  std::string markup;
  for (int shade = 1; shade <= kShades; ++shade) {
    if (!paths[shade].empty()) {
      markup += fmt::format(R"(<path opacity="{}" d="{}"/>)", share(shade, kShades), paths[shade]);
    }
  }
  return stretched("blocks", picture.columns, picture.rows, markup);
}

std::string cycle_bar(const isa::Counters& counters, int64_t longest) {
  std::string markup;
  double start = 0;
  for (const CycleUse& use : kCycleUses) {
    const int64_t cycles = counters[use.counter];
    const double length = 100 * share(cycles, longest);
    if (cycles > 0) {
      markup += stretch(start, length, isa::kCounterNames[use.counter],
                        fmt::format("{}: {} cycles, {}", use.label, grouped(cycles),
                                    percent(cycles, counters[isa::kCycles])));
    }
    start += length;
  }
  return stretched("bar", 100, 1, markup);
}

std::string cycle_legend() {
  std::string markup = R"(<p class="legend">)";
  for (const CycleUse& use : kCycleUses) {
    markup += fmt::format(R"(<span title="The array {}"><i class="{}"></i>{}</span> )", use.meaning,
                          isa::kCounterNames[use.counter], use.label);
  }
  return markup + "</p>";
}

std::string share_bar(double share) {
  return stretched("bar track", 100, 1,
                   stretch(0, 100 * std::min(share, 1.0), share > 1 ? "over" : "issue_cycles",
                           percent(share, 1)));
}

}  // namespace voxsmith::report
