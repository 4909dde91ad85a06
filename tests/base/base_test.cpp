#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/float16.hpp"
#include "base/parallel.hpp"

namespace voxsmith {
namespace {

TEST(Parallel, RunsEveryIndexOnceEvenWhenNested) {
  std::atomic<int64_t> total = 0;
  parallel_for(50, [&](int64_t outer) {
    parallel_for(20, [&](int64_t inner) { total += outer * 20 + inner; });
  });
  EXPECT_EQ(total, 999 * 1000 / 2);
}

TEST(Parallel, PassesOnExceptions) {
  EXPECT_THROW(parallel_for(8, [](int64_t) { throw CheckFailure("no"); }), CheckFailure);
}

TEST(Float16, WidensEveryKindOfValue) {
  EXPECT_EQ(widen_float16(0xC100), -2.5F);
  EXPECT_EQ(widen_float16(0x7BFF), 65504.0F);
  EXPECT_EQ(widen_float16(0x0001), 0x1p-24F);
  EXPECT_EQ(widen_float16(0xFC00), -INFINITY);
  EXPECT_TRUE(std::isnan(widen_float16(0x7E00)));
}

TEST(Files, StagedOutputLeavesNothingUnlessCommitted) {
  const Path folder = Path(testing::TempDir()) / ("staged-" + std::to_string(getpid()));
  write_file(folder / "out/old", "old");
  write_file(StagedOutput(folder / "out").path() / "abandoned", "abandoned");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);

  StagedOutput output(folder / "out/");
  write_file(output.path() / "new", "new");
  output.commit();
  EXPECT_EQ(read_file(folder / "out/new", 3), "new");
  EXPECT_THROW(read_file(folder / "out/new", 2), InputError);
  EXPECT_THROW(read_file(folder / "out/old", 3), InputError);
  std::filesystem::remove_all(folder);
}

TEST(Files, OneThatCannotBeReachedIsNotCalledMissing) {
  const Path loop = Path(testing::TempDir()) / ("loop-" + std::to_string(getpid()));
  std::filesystem::create_symlink(loop, loop);
  try {
    require_file(loop);
    ADD_FAILURE() << "a link to itself was accepted";
  } catch (const InputError& error) {
    EXPECT_TRUE(error.cause().starts_with("cannot be reached")) << error.what();
  }
  std::filesystem::remove(loop);
}

TEST(Files, EmptySettingsDoNotPutTheCacheInTheCurrentFolder) {
  setenv("VOXSMITH_CACHE", "", 1);
  setenv("XDG_CACHE_HOME", "", 1);
  EXPECT_TRUE(cache_folder().is_absolute());
}

}  // namespace
}  // namespace voxsmith
