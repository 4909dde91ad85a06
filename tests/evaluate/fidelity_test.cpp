#include "evaluate/fidelity.hpp"

#include <gtest/gtest.h>

#include "support/float_graph_builder.hpp"

namespace voxsmith {
namespace {

/// Of a classifier on ten samples. Its scores are off by about `error`, and with `loses_class` it
/// misses the only sample of the last class.
Fidelity classifier_with(float error, bool loses_class) {
  testing::FloatGraphBuilder b;
  b.output(b.conv(b.input({3}), 3, {}));
  Fidelity fidelity(b.graph);
  for (int sample = 0; sample < 9; ++sample) {
    fidelity.add({{{3}, {1, 0, 0}}}, {{{3}, {1 + error, 0, 0}}});
  }
  const FloatMap rare{{3}, {0, 0.9F, 1}};
  const FloatMap missed{{3}, {0, 0.96F, 0.94F}};
  fidelity.add({rare}, {loses_class ? missed : rare});
  return fidelity;
}

TEST(Fidelity, AClassThatBothLoseDoesNotHideASmallerError) {
  const Fidelity better = classifier_with(0.1F, true);
  const Fidelity worse = classifier_with(0.4F, true);
  ASSERT_EQ(better.worst_class().loss, 1);
  EXPECT_TRUE(better.beats(worse, 0.5));
  EXPECT_FALSE(worse.beats(better, 0.5));
  EXPECT_FALSE(better.beats(better, 0.9));
}

TEST(Fidelity, KeepingAClassOutweighsASmallerError) {
  const Fidelity keeps = classifier_with(0.4F, false);
  const Fidelity loses = classifier_with(0.1F, true);
  EXPECT_TRUE(keeps.beats(loses, 0.5));
  EXPECT_FALSE(loses.beats(keeps, 0.9));
}

}  // namespace
}  // namespace voxsmith
