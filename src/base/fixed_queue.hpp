#pragma once

#include <array>
#include <bit>
#include <cstddef>

namespace voxsmith {

/// A first-in, first-out queue that never allocates, for models that step every clock cycle. The
/// caller keeps within the capacity.
template <class Element, size_t Capacity>
class FixedQueue {
  static_assert(std::has_single_bit(Capacity));

 public:
  bool empty() const { return head_ == tail_; }
  int size() const { return static_cast<int>(tail_ - head_); }
  Element& operator[](size_t index) { return elements_[(head_ + index) % Capacity]; }
  const Element& operator[](size_t index) const { return elements_[(head_ + index) % Capacity]; }
  Element& front() { return (*this)[0]; }
  const Element& front() const { return (*this)[0]; }
  void push(const Element& element) { elements_[tail_++ % Capacity] = element; }
  void pop() { ++head_; }

 private:
  size_t head_ = 0;
  size_t tail_ = 0;
  std::array<Element, Capacity> elements_{};
};

}  // namespace voxsmith
