// Follows pictures through the operators that rearrange them.

#include "onnx/mosaic.hpp"

#include <algorithm>
#include <map>

#include "onnx/rules.hpp"

namespace voxsmith::onnx_io {
namespace {

constexpr int64_t kMostCells = 1 << 20;
constexpr int kLongestLookBack = 16;

int64_t area_of(const View& view) {
  return view.shape.extent[1] * view.shape.extent[2];
}

/// The axes before a picture's, with as many of size 1 as can be.
std::optional<Sizes> outer_dims(const Sizes& dims, int64_t area) {
  Sizes outer = dims;
  int64_t inner = 1;
  for (; inner < area && !outer.empty(); outer.pop_back()) {
    inner = element_count(Sizes{inner, outer.back()});
  }
  return inner == area && element_count(outer) <= kMostCells ? std::optional(outer) : std::nullopt;
}

std::optional<Mosaic> whole_view(const View& view) {
  const bool pictures_are_last =
      (view.size_of(kWidth) == 1 || view.stride_of(kWidth) == 1) &&
      (view.size_of(kHeight) == 1 || view.stride_of(kHeight) == view.size_of(kWidth));
  const Sizes stored{view.batch, view.shape.channels, view.size_of(kDepth)};
  const int64_t count = element_count(stored);
  if (!pictures_are_last || !is_real(view.type) || count > kMostCells) {
    return std::nullopt;
  }
  const Constant cells{.type = ElementType::kInt64, .dims = stored, .integers = sequence(0, count)};
  std::vector<int> order(view.order.begin(), view.order.end());
  std::erase_if(order, [](int axis) { return axis > kDepth; });
  return reshaped({view, {}, transposed(cells, order)}, view.dims);
}

bool only_reshapes(const Site& site) {
  const std::string& type = site.type();
  return type == "Reshape" || type == "Flatten" || type == "Squeeze" || type == "Unsqueeze" ||
         type == "Identity";
}

/// Works out what a node makes of the pictures of one map. Empty wherever it cannot.
class Follower {
 public:
  explicit Follower(int look_back = kLongestLookBack) : look_back_(look_back) {}

  std::optional<Mosaic> result(Site& site, int output = 0) const {
    const std::string& type = site.type();
    if (type == "Concat") {
      return joined(site);
    }
    if (type == "ScatterND") {
      return scattered(site);
    }
    const bool is_followed = type == "Slice" || type == "Split" || type == "Transpose" ||
                             type == "Expand" || (type == "Sub" && site.reads_twice());
    std::optional<Mosaic> mosaic = is_followed ? input(site, 0) : std::nullopt;
    if (!mosaic) {
      return std::nullopt;
    }
    if (type == "Transpose") {
      return transposed(*mosaic, permutation_of(site));
    }
    if (type == "Expand") {
      const Sizes dims = broadcast_dims(mosaic->dims, site.integers(1));
      return element_count(dims) == element_count(mosaic->dims) ? reshaped(*mosaic, dims)
                                                                : std::nullopt;
    }
    if (type == "Sub") {
      std::ranges::fill(mosaic->cells.integers, Mosaic::kZeros);
      return Mosaic{mosaic->source, mosaic->dims, mosaic->cells};
    }
    return cut(*mosaic, cuts_of(site, output));
  }

 private:
  /// Looks back through the nodes that have been emitted too. Those that nothing else reads go.
  std::optional<Mosaic> input(Site& site, int index) const {
    if (const auto* mosaic = std::get_if<Mosaic>(&site.value(index))) {
      return *mosaic;
    }
    const auto* view = std::get_if<View>(&site.value(index));
    if (view == nullptr) {
      return std::nullopt;
    }
    site.reserve({std::min(view->shape.elements() / area_of(*view), kMostCells), view->batch});
    std::optional<Mosaic> mosaic;
    if (auto maker = site.maker_of(index); maker && look_back_ > 0) {
      auto& [earlier, output] = *maker;
      const Follower further(look_back_ - 1);
      if (only_reshapes(earlier)) {
        mosaic = further.input(earlier, 0);
        mosaic = mosaic ? reshaped(*mosaic, view->dims) : std::nullopt;
      } else if (earlier.type() != "Concat") {
        mosaic = further.result(earlier, output);
      }
    }
    return mosaic ? mosaic : whole_view(*view);
  }

  /// Those at `indices`, if they are all of one map or all zeros.
  std::vector<Mosaic> parts(Site& site, const Sizes& indices) const {
    std::map<int, Mosaic> found;
    for (const int index : indices) {
      if (site.depends_on_sample(index)) {
        const std::optional<Mosaic> mosaic = input(site, index);
        if (!mosaic ||
            (!found.empty() && mosaic->source.tensor != found.begin()->second.source.tensor)) {
          return {};
        }
        found.emplace(index, *mosaic);
      }
    }
    std::vector<Mosaic> all;
    for (const int index : indices) {
      if (found.contains(index)) {
        all.push_back(found.at(index));
        continue;
      }
      const auto outer = found.empty()
                             ? std::nullopt
                             : outer_dims(site.dims(index), area_of(found.begin()->second.source));
      if (!outer || !is_all_zeros(site, index)) {
        return {};
      }
      site.reserve(*outer);
      all.push_back({found.begin()->second.source, site.dims(index),
                     rearranged(integer_list({Mosaic::kZeros}), *outer, Sizes(outer->size()))});
    }
    return all;
  }

  static std::optional<Mosaic> transposed(const Mosaic& mosaic, const std::vector<int>& order) {
    const size_t outer = mosaic.cells.dims.size();
    Sizes dims = mosaic.dims;
    for (size_t axis = 0; axis < order.size(); ++axis) {
      if (axis >= outer && order[axis] != axis) {
        return std::nullopt;
      }
      dims[axis] = mosaic.dims[order[axis]];
    }
    const std::vector<int> outer_order(order.begin(), order.begin() + outer);
    return Mosaic{mosaic.source, dims, onnx_io::transposed(mosaic.cells, outer_order)};
  }

  static std::optional<Mosaic> cut(const Mosaic& mosaic, std::vector<Cut> cuts) {
    Sizes dims = mosaic.dims;
    std::erase_if(cuts,
                  [&](const Cut& cut) { return cut.step == 1 && cut.count == dims[cut.axis]; });
    for (const Cut& cut : cuts) {
      if (cut.axis >= std::ssize(mosaic.cells.dims) || cut.count == 0) {
        return std::nullopt;
      }
      dims[cut.axis] = cut.count;
    }
    return Mosaic{mosaic.source, dims, cut_constant(mosaic.cells, cuts)};
  }

  std::optional<Mosaic> joined(Site& site) const {
    const int axis = concat_axis(site);
    const std::vector<Mosaic> all = parts(site, sequence(0, site.input_count()));
    std::vector<const Constant*> cells;
    for (const Mosaic& part : all) {
      if (axis >= std::ssize(part.cells.dims) ||
          part.cells.dims.size() != all[0].cells.dims.size()) {
        return std::nullopt;
      }
      site.reserve(part.cells.dims);
      cells.push_back(&part.cells);
    }
    if (all.empty()) {
      return std::nullopt;
    }
    Mosaic whole{all[0].source, all[0].dims, join_constants(cells, axis)};
    whole.dims[axis] = whole.cells.dims[axis];
    return whole.cells.size() <= kMostCells && as_selection(whole) ? std::optional(whole)
                                                                   : std::nullopt;
  }

  std::optional<Mosaic> scattered(Site& site) const {
    const Sizes places = site.integers(1);
    const std::vector<Mosaic> both = parts(site, {0, 2});
    const int64_t named = site.dims(1).empty() ? 0 : site.dims(1).back();
    if (both.empty() || named < 1 || named > std::ssize(both[0].cells.dims)) {
      return std::nullopt;
    }
    Mosaic whole{both[0].source, both[0].dims, both[0].cells};
    const Sizes strides = strides_of(whole.cells.dims);
    const int64_t run = strides[named - 1];
    if (both[1].cells.size() != std::ssize(places) / named * run) {
      refuse_malformed("its updates do not suit its indices");
    }
    for (int64_t update = 0; update * named < std::ssize(places); ++update) {
      int64_t first = 0;
      for (int64_t axis = 0; axis < named; ++axis) {
        const int64_t place = places[update * named + axis];
        if (place < -whole.dims[axis] || place >= whole.dims[axis]) {
          refuse_malformed("one of its indices is outside " + to_text(whole.dims));
        }
        first += (place < 0 ? place + whole.dims[axis] : place) * strides[axis];
      }
      std::copy_n(&both[1].cells.integers[update * run], run, &whole.cells.integers[first]);
    }
    return whole;
  }

  int look_back_;
};

/// Such as every second frame, which no convolution picks, of a mosaic that one makes.
bool is_better_cut_later(Site& site) {
  if (site.type() != "Slice" || !std::holds_alternative<Mosaic>(site.value(0))) {
    return false;
  }
  const std::optional<Mosaic> part = Follower().result(site);
  return part && !as_selection(*part) && as_selection(std::get<Mosaic>(site.value(0)));
}

}  // namespace

bool is_all_zeros(const Site& site, int input) {
  return !site.depends_on_sample(input) && is_real(site.constant(input).type) &&
         all_are(site.constant(input).reals, 0);
}

std::optional<Mosaic> reshaped(Mosaic mosaic, const Sizes& dims) {
  const std::optional<Sizes> outer = outer_dims(dims, area_of(mosaic.source));
  if (!outer) {
    return std::nullopt;
  }
  mosaic.cells.dims = *outer;
  return Mosaic{mosaic.source, dims, std::move(mosaic.cells)};
}

bool begin_mosaic(Site& site) {
  std::vector<Mosaic> results;
  for (int output = 0; output < site.output_count(); ++output) {
    std::optional<Mosaic> result = Follower().result(site, output);
    if (!result) {
      return false;
    }
    site.reserve(result->cells.dims);
    results.push_back(*std::move(result));
  }
  for (int output = 0; output < site.output_count(); ++output) {
    site.define(std::move(results[output]), output);
  }
  return true;
}

bool continue_mosaic(Site& site) {
  for (int index = 0; index < site.input_count(); ++index) {
    if (site.has_input(index) && std::holds_alternative<Mosaic>(site.value(index))) {
      return !is_better_cut_later(site) && begin_mosaic(site);
    }
  }
  return false;
}

}  // namespace voxsmith::onnx_io
