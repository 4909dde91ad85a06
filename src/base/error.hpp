#pragma once

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace voxsmith {

/// Bad input or usage; exit status 2.
class InputError : public std::runtime_error {
 public:
  /// `subject` is the file, node or option at fault. The message is "subject: cause. remedy."
  InputError(std::string subject, std::string cause, std::string remedy);

  const std::string& subject() const { return subject_; }
  const std::string& cause() const { return cause_; }
  const std::string& remedy() const { return remedy_; }

 private:
  std::string subject_;
  std::string cause_;
  std::string remedy_;
};

/// A requested target was not met, or a verification failed; exit status 1.
class CheckFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void fail_invariant(std::string_view invariant, std::source_location where);

/// Throws std::logic_error when one of the program's own invariants does not hold.
inline void ensure(bool holds, std::string_view invariant,
                   std::source_location where = std::source_location::current()) {
  if (!holds) {
    fail_invariant(invariant, where);
  }
}

}  // namespace voxsmith
