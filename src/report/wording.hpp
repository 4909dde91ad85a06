#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/isa/registers.hpp"
#include "report/report.hpp"

/// Numbers and tables as people read them.
namespace voxsmith::report {

/// "1,234,567"
std::string grouped(int64_t count);
/// At least three significant digits, and never an exponent.
std::string rounded(double value);
/// "-" if there is none.
std::string figure_text(const std::optional<double>& value, int places);
/// "38.5 G"
std::string scaled(double count);
/// "1.44 MB", in powers of ten.
std::string bytes_text(double bytes);
/// "12.3 ms"
std::string time_text(double cycles, const Board& board);
/// 0 if `whole` is.
double share(double part, double whole);
/// "61%"
std::string percent(double part, double whole);
/// "4.50x"
std::string times(double numerator, double denominator);

/// The first row is the heading. The first `text_columns` are aligned left and the others right.
using Table = std::vector<std::vector<std::string>>;
std::string format_table(const Table& table, size_t text_columns = 1, bool ends_in_text = false);

/// One use of the array's cycles: isa::kIssueCycles to isa::kStallFinished.
struct CycleUse {
  isa::Counter counter;
  std::string_view label;
  std::string_view meaning;
};
inline constexpr auto kCycleUses = std::to_array<CycleUse>({
    {isa::kIssueCycles, "compute", "computes"},
    {isa::kStallWeights, "weights", "waits on weights"},
    {isa::kStallLoad, "input", "waits on its input"},
    {isa::kStallVector, "vector unit", "waits on the vector unit"},
    {isa::kStallStore, "write-back", "waits on write-back"},
    {isa::kStallFetch, "instructions", "waits on instructions"},
    {isa::kStallDrain, "drain", "waits on the requantisers"},
    {isa::kStallSetup, "set-up", "fills and empties the pipeline"},
    {isa::kStallSerial, "coefficients", "works out a norm's coefficients or fills a table"},
    {isa::kStallFinished, "tail", "waits for the last pooling and stores"},
});
/// All but computing.
inline constexpr auto kStalls = std::span(kCycleUses).subspan<1>();

struct ResourceUse {
  std::string name;
  int64_t used = 0;
  int64_t available = 0;
};
/// Without those that the device lacks and the engine does not ask for.
std::vector<ResourceUse> resource_uses(const Resources& used, const Resources& available);

/// A row for each stage, and a column for each figure that any of them has.
Table accuracy_table(const Accuracy& accuracy);
/// "908 test samples", with a caution if the model was tuned on them.
std::string samples_text(const Accuracy& accuracy);
std::string samples_text(int64_t count, const std::string& split);

/// What was calibrated on, and how near INT8 came to float.
std::vector<std::string> calibration_sentences(const Calibration& calibration);

}  // namespace voxsmith::report
