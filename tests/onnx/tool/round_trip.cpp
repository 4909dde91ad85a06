// onnx_round_trip SOURCE TARGET: imports a model and exports it, for the tests in Python.

#include "onnx/export.hpp"
#include "onnx/import.hpp"

int main(int count, char** arguments) {
  if (count != 3) {
    return 2;
  }
  voxsmith::export_onnx(voxsmith::import_onnx(arguments[1]), arguments[2]);
  return 0;
}
