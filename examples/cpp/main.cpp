// Uses an installed Voxsmith as a C++ library.
#include <exception>
#include <iostream>

#include "flow/build.hpp"

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: prune_and_compile MODEL.onnx BOARD DATA BUNDLE\n";
    return 2;
  }
  try {
    voxsmith::flow::BuildJob job;
    job.compile.model.path = argv[1];
    job.compile.board = voxsmith::load_board(argv[2]);
    job.compile.data.path = argv[3];
    job.compile.output = argv[4];
    job.pruning.ratio = 2;
    job.pruning.epochs = 1;
    std::cout << summarize(voxsmith::flow::build(job)).text;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
