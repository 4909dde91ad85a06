#include "engine/board/board.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/error.hpp"
#include "base/suggest.hpp"

namespace voxsmith {
namespace {

std::string refusal(const std::string& text) {
  try {
    parse_board(text, "my.toml");
  } catch (const InputError& error) {
    EXPECT_EQ(error.subject(), "my.toml");
    return error.what();
  }
  return "accepted";
}

TEST(Board, BuiltInBoardsSurviveARoundTrip) {
  ASSERT_EQ(builtin_board_names().size(), 6);
  for (const std::string& name : builtin_board_names()) {
    Board board = load_board(name);
    EXPECT_EQ(board.name, name);
    board.description = "Carte \"d'essai\" \\ é\nligne";
    board.clock_mhz = 66.7;
    EXPECT_EQ(parse_board(format_board(board), name), board);
  }
}

TEST(Board, AFileChangesOnlyWhatItNames) {
  Board expected = load_board("pynq-z2");
  expected.engine.lanes = 4;
  for (const char* text : {"base = \"pynq-z2\"\n[engine]\nlanes = 4\n",
                           "\xEF\xBB\xBF# é\r\nbase = 'pynq-z2'\r\n\r\n[engine]\r\nlanes = 4.0",
                           "Base = \"PYNQ-Z2\"\nFamily = \"Xilinx7\"\nENGINE.Lanes = 4"}) {
    EXPECT_EQ(parse_board(text, "my.toml"), expected) << text;
  }
}

TEST(Board, RefusalsNameTheCause) {
  const std::string base = "base = \"zcu102\"\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"base = \"pynq\"", "meant \"pynq-z2\""},
      {base + "[engine]\nlane = 4", "line 3 has the unknown key engine.lane"},
      {base + "lanes = 4", "meant \"engine.lanes\""},
      {base + "[engine]\nclock_mhz = 4", "meant \"clock_mhz\""},
      {base + "engine.lanes = 4\nengine.Lanes = 5", "given twice"},
      {base + "engine.lanes = \"4\"", "not a whole number"},
      {base + "engine.lanes = 4.5", "not a whole number"},
      {base + "engine.lanes = true", "not a whole number"},
      {base + "engine.lanes = 0", "engine.lanes cannot be 0"},
      {base + "engine.ports = 4", "the 3 in memory.ports"},
      {base + "engine.burst_beats = 16", "Use 4 or 8"},
      {base + "engine.buffer_words = 16384", "multiple of 32768"},
      {base + "engine.buffer_in_uram = true", "no URAM"},
      {base + "clock_mhz = nan", "clock_mhz cannot be nan"},
      {base + "clock_mhz = 66,7", "line 2 is not TOML"},
      {base + "name = \u00E9t\u00E9", "line 2 is not TOML"},
      {base + "version = 2", "format version is 2"},
      {base + "# caf\xE9 au lait", "UTF-8"},
      {"\xFF\xFE" + base, "save the file as UTF-8"},
      {"name = \"mine\"", "family is missing"},
      {std::string(20000, '['), "at most 16384 bytes"}};
  for (const auto& [text, expected] : cases) {
    EXPECT_NE(refusal(text).find(expected), std::string::npos) << refusal(text);
  }
}

TEST(Board, DamagedFilesAreReadOrRefused) {
  const std::string clean = format_board(load_board("kv260"));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = clean;
    text[random() % text.size()] = static_cast<char>(random());
    text.resize(trial % 4 == 0 ? random() % text.size() : text.size());
    refused += refusal(text) == "accepted" ? 0 : 1;
  }
  EXPECT_GT(refused, 500);
}

TEST(Board, MistypedNamesGetASuggestion) {
  const std::vector<std::string> names = builtin_board_names();
  EXPECT_EQ(closest_name("zcu120", names), "zcu102");
  EXPECT_EQ(closest_name("PYNQ_Z2", names), "pynq-z2");
  EXPECT_EQ(closest_name("u50", names), "alveo-u50");
  EXPECT_EQ(closest_name("arty", names), std::nullopt);
  EXPECT_THROW(load_board("kv26"), InputError);
}

}  // namespace
}  // namespace voxsmith
