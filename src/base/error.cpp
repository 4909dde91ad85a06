#include "base/error.hpp"

#include <fmt/format.h>

#include <utility>

namespace voxsmith {

InputError::InputError(std::string subject, std::string cause, std::string remedy)
    : std::runtime_error(fmt::format("{}: {}. {}.", subject, cause, remedy)),
      subject_(std::move(subject)),
      cause_(std::move(cause)),
      remedy_(std::move(remedy)) {}

void fail_invariant(std::string_view invariant, std::source_location where) {
  throw std::logic_error(fmt::format("internal error at {}:{}: expected that {}", where.file_name(),
                                     where.line(), invariant));
}

}  // namespace voxsmith
