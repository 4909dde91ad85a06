#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "compiler/lower/engine_graph.hpp"

namespace voxsmith::compiler {

/// Words [begin, end) of the buffer or of a DDR region.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// The last step that writes or reads a tensor, and how often it is read.
struct Lifetime {
  int last = 0;
  int reads = 0;
};
std::vector<Lifetime> lifetimes(const EngineGraph& graph);

/// Hands out the lowest free addresses, as the steps go by.
class Arena {
 public:
  /// Frees whatever no step from this one on needs.
  void advance_to(int step);
  Span allocate(int64_t size, int last_step);
  /// The free stretches, in order. The last has no end.
  const std::vector<Span>& gaps() const { return gaps_; }
  int64_t high_water() const { return high_water_; }

 private:
  std::vector<Span> gaps_{{0, std::numeric_limits<int64_t>::max()}};
  std::multimap<int, Span> tenants_;  ///< By their last steps.
  int64_t high_water_ = 0;
};

/// Fills `common` with what lies in both lists of stretches. All three are in order.
void intersect(const std::vector<Span>& first, const std::vector<Span>& second,
               std::vector<Span>& common);

}  // namespace voxsmith::compiler
