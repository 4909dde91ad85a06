#include "compiler/schedule/allocation.hpp"

#include <algorithm>

namespace voxsmith::compiler {

std::vector<Lifetime> lifetimes(const EngineGraph& graph) {
  std::vector<Lifetime> result(graph.tensors.size());
  for (int index = 0; index < std::ssize(graph.steps); ++index) {
    const Step& step = graph.steps[index];
    result[step.output] = {.last = index};
    for (const TensorId input : step.inputs) {
      result[input].last = index;
      ++result[input].reads;
    }
  }
  return result;
}

void Arena::advance_to(int step) {
  while (!tenants_.empty() && tenants_.begin()->first < step) {
    Span freed = tenants_.extract(tenants_.begin()).mapped();
    auto above = std::ranges::upper_bound(gaps_, freed.begin, {}, &Span::begin);
    if (above != gaps_.begin() && std::prev(above)->end == freed.begin) {
      freed.begin = std::prev(above)->begin;
      above = gaps_.erase(std::prev(above));
    }
    if (above->begin == freed.end) {
      above->begin = freed.begin;
    } else {
      gaps_.insert(above, freed);
    }
  }
}

Span Arena::allocate(int64_t size, int last_step) {
  const auto gap =
      std::ranges::find_if(gaps_, [&](const Span& free) { return free.size() >= size; });
  const Span span{gap->begin, gap->begin + size};
  gap->begin = span.end;
  if (gap->size() == 0) {
    gaps_.erase(gap);
  }
  tenants_.emplace(last_step, span);
  high_water_ = std::max(high_water_, span.end);
  return span;
}

void intersect(const std::vector<Span>& first, const std::vector<Span>& second,
               std::vector<Span>& common) {
  common.clear();
  auto one = first.begin();
  auto other = second.begin();
  while (one != first.end() && other != second.end()) {
    const Span both{std::max(one->begin, other->begin), std::min(one->end, other->end)};
    if (both.size() > 0) {
      common.push_back(both);
    }
    ++(one->end < other->end ? one : other);
  }
}

}  // namespace voxsmith::compiler
