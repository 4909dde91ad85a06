#include "report/end_to_end.hpp"

#include <fmt/format.h>

#include "report/wording.hpp"

namespace voxsmith::report {

EndToEnd end_to_end(const Deployment& deployment, const Board& board) {
  const double cycles = deployment.predicted_cycles() + deployment.host_cycles();
  const double around = deployment.processor.input_ms + deployment.processor.output_ms;
  // One thread serves all of the engines, and takes their host steps too.
  const double busy = around + milliseconds(deployment.host_cycles(), board);
  const double engine_rate = samples_per_second(cycles, board);
  const bool limited = busy * engine_rate > 1000;
  return {milliseconds(cycles, board) + around, limited ? 1000 / busy : engine_rate,
          limited ? "processor" : "engine"};
}

const char* processor_basis(const Board& board) {
  return board.host.measured ? "measured" : "assumed";
}

std::vector<std::string> end_to_end_sentences(const Deployment& deployment, const Board& board) {
  const ProcessorTime& processor = deployment.processor;
  const EndToEnd whole = end_to_end(deployment, board);
  const auto [depth, height, width] = processor.stored.extent;
  const std::string samples = processor.frame_ms > 0
                                  ? fmt::format("frames of {}x{}", width, height)
                                  : fmt::format("samples of {}x{}x{}", depth, height, width);
  std::vector<std::string> sentences{
      fmt::format("End to end, for {}: {} ms. The processor takes {} ms for the input and {} ms "
                  "for the output, at {} costs.",
                  samples, rounded(whole.milliseconds), rounded(processor.input_ms),
                  rounded(processor.output_ms), processor_basis(board)),
      fmt::format("Sustained: {} samples a second, limited by the {}.",
                  rounded(whole.samples_per_second), whole.limited_by)};
  if (!deployment.probability_steps.empty()) {
    sentences.push_back(fmt::format(
        "These times are for a class or a mask, which needs no Softmax. Probabilities take the "
        "processor an assumed {} more for each inference.",
        time_text(deployment.probability_cycles(), board)));
  }
  if (processor.frame_ms > 0) {
    sentences.push_back(
        fmt::format("A stream prepares every frame once, in {} ms: {} frames a second at most. "
                    "Decoding and capture are not counted.",
                    rounded(processor.frame_ms), rounded(1000 / processor.frame_ms)));
  }
  return sentences;
}

}  // namespace voxsmith::report
