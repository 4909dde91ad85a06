// voxsmith._core: src/flow as it is. The package around it gives it Python's manners.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/file_error.hpp"
#include "data/sets/foreign_settings.hpp"
#include "flow/boards.hpp"
#include "flow/build.hpp"
#include "flow/check.hpp"
#include "flow/masks.hpp"
#include "flow/outputs.hpp"
#include "flow/run.hpp"
#include "flow/upgrade.hpp"
#include "flow/version.hpp"
#include "flow/warning_log.hpp"
#include "optimize/prune/distillation.hpp"

namespace nb = nanobind;

namespace voxsmith {
namespace {

using FloatArray = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
using SplitArrays = std::pair<std::vector<FloatArray>, std::optional<FloatArray>>;

Array from_numpy(const FloatArray& array) {
  return {{array.shape_ptr(), array.shape_ptr() + array.ndim()},
          {array.data(), array.data() + array.size()}};
}

template <class Element>
nb::object to_numpy(const std::vector<Element>& values, const std::vector<int64_t>& dims) {
  const std::vector<size_t> shape(dims.begin(), dims.end());
  // An array without an owner is copied.
  return nb::ndarray<nb::numpy, Element>(const_cast<Element*>(values.data()), shape.size(),
                                         shape.data())
      .cast();
}

/// Names from a model need not be UTF-8.
nb::object to_text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

flow::ArraySplit split_of(const std::map<std::string, SplitArrays>& splits, const char* name) {
  flow::ArraySplit split;
  if (const auto found = splits.find(name); found != splits.end()) {
    const auto& [inputs, labels] = found->second;
    for (const FloatArray& input : inputs) {
      split.inputs.push_back(from_numpy(input));
    }
    if (labels) {
      split.labels = from_numpy(*labels);
    }
  }
  return split;
}

/// Runs a step without the interpreter's lock. Ctrl-C stops it at its next report of progress.
/// The step returns its Summary, and this its JSON with the warnings added.
template <class Step>
std::string unlocked(nb::handle listener, const Step& step) {
  const auto forward = [listener](const char* method) {
    return [listener, method](std::string_view text, auto... counts) {
      const nb::gil_scoped_acquire lock;
      if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
      listener.attr(method)(to_text(text), counts...);
    };
  };
  const flow::Feedback feedback{forward("progress"), forward("note"), forward("warn")};
  const nb::gil_scoped_release release;
  flow::WarningLog log;
  const Summary summary = step(log.watch(feedback));
  if (!summary.failure.empty()) {
    throw CheckFailure(summary.failure);
  }
  return log.add_to(summary.json);
}

void bind_settings(nb::module_& module) {
  using Shapes = std::map<std::string, std::vector<int64_t>>;
  nb::class_<flow::ModelSource>(module, "Model")
      .def("__init__", [](flow::ModelSource* self, const Path& path, const Shapes& shapes,
                          const std::vector<std::string>& outputs,
                          const std::map<std::string, std::string>& state) {
        new (self) flow::ModelSource{path, {shapes, outputs}};
        for (const auto& [input, output] : state) {
          self->import.states.push_back({input, output});
        }
      });
  nb::class_<flow::DataSource>(module, "Data")
      .def("__init__", [](flow::DataSource* self, const Path& path,
                          const std::map<std::string, SplitArrays>& splits,
                          std::map<std::string, std::string> settings) {
        const auto source = settings.extract("preprocessing_from");
        Preprocessing preprocessing;
        for (const auto& [name, value] : settings) {
          set_preprocessing(preprocessing, name, value);
        }
        if (source) {
          add_settings_from(source.mapped(), settings, preprocessing);
        }
        new (self) flow::DataSource{.path = path,
                                    .train = split_of(splits, "train"),
                                    .validation = split_of(splits, "validation"),
                                    .test = split_of(splits, "test"),
                                    .preprocessing = preprocessing,
                                    .named_settings = settings};
      });
  nb::class_<Board>(module, "Board")
      .def("__init__", [](Board* self, const std::string& name, std::optional<double> clock_mhz) {
        Board board = load_board(name);
        board.clock_mhz = clock_mhz.value_or(board.clock_mhz);
        validate_board(board, "clock_mhz");
        new (self) Board(std::move(board));
      });
  nb::class_<flow::PruneSettings>(module, "Pruning")
      .def("__init__", [](flow::PruneSettings* self, std::optional<double> ratio,
                          std::optional<double> target_ms, std::optional<double> max_drop,
                          std::optional<int64_t> epochs, const std::string& allocation,
                          const std::string& method, uint64_t seed) {
        new (self) flow::PruneSettings{
            ratio,
            target_ms,
            max_drop,
            epochs,
            flow::parse_allocation(allocation),
            method.empty() ? flow::PruneSettings{}.method : flow::parse_method(method),
            seed};
      });

  nb::class_<flow::CompileJob>(module, "Compiling")
      .def("__init__", [](flow::CompileJob* self, const flow::ModelSource& model,
                          const flow::DataSource& data, const Board& board, const Path& output,
                          const std::string& schedule, bool accept_loss, const Path& class_names,
                          std::optional<std::pair<int64_t, int64_t>> frame_size) {
        new (self) flow::CompileJob{model, data, board, output, flow::parse_schedule(schedule)};
        self->accept_loss = accept_loss;
        self->class_names = class_names;
        if (frame_size) {
          self->frame_size = {frame_size->first, frame_size->second};
        }
      });
}

nb::tuple run(const flow::ModelSource& model, const flow::DataSource& input,
              const std::string& backend, nb::handle listener) {
  flow::RunOutcome outcome;
  const std::string json = unlocked(listener, [&](const flow::Feedback& feedback) {
    outcome = flow::run({model, input, {}, {flow::parse_backend(backend)}}, feedback);
    return summarize(outcome);
  });
  nb::dict outputs;
  for (size_t index = 0; index < outcome.outputs.size(); ++index) {
    outputs[to_text(outcome.output_names[index])] =
        to_numpy(outcome.outputs[index].values, outcome.outputs[index].dims);
  }
  return nb::make_tuple(outputs, json);
}

nb::tuple plan_masks(const flow::ModelSource& model, const flow::DataSource& data,
                     const Board& board, const flow::PruneSettings& settings, nb::handle listener) {
  flow::Masks masks;
  const std::string json = unlocked(listener, [&](const flow::Feedback& feedback) {
    masks = flow::plan_masks({model, data, board, settings}, feedback);
    return summarize(masks.outcome);
  });
  nb::list layers;
  for (const flow::LayerMask& layer : masks.layers) {
    const std::vector<int64_t> dims{layer.outputs, std::ssize(layer.weights) / layer.outputs};
    layers.append(nb::make_tuple(
        to_text(layer.name), to_numpy(layer.weights, dims), to_numpy(layer.weight_changes, dims),
        to_numpy(layer.bias_changes, {layer.outputs}), to_numpy(layer.cuts_survived, dims)));
  }
  return nb::make_tuple(layers, masks.cuts, json);
}

void bind_steps(nb::module_& module) {
  using flow::DataSource;
  using flow::Feedback;
  using flow::ModelSource;
  module.def("boards", [] { return flow::summarize_builtin_boards().json; });
  module.def("check", [](const ModelSource& model, const std::optional<Board>& board) {
    return flow::WarningLog().add_to(summarize(flow::check(model, board)).json);
  });
  module.def("prune", [](const ModelSource& model, const DataSource& data, const Board& board,
                         const flow::PruneSettings& settings, const Path& output, bool dry_run,
                         nb::handle listener) {
    return unlocked(listener, [&](const Feedback& feedback) {
      return summarize(flow::prune({model, data, board, settings, output, dry_run}, feedback));
    });
  });
  module.def("compile", [](const flow::CompileJob& job, nb::handle listener) {
    return unlocked(listener, [&](const Feedback& feedback) {
      return flow::summarize(flow::compile(job, feedback), job.output);
    });
  });
  module.def("build", [](const flow::CompileJob& job, const flow::PruneSettings& settings,
                         std::optional<int64_t> verify_samples, nb::handle listener) {
    return unlocked(listener, [&](const Feedback& feedback) {
      return summarize(flow::build({job, settings, verify_samples}, feedback));
    });
  });
  module.def("eval", [](const ModelSource& model, const DataSource& data,
                        const std::string& backend, const std::string& split, int64_t clips,
                        int64_t crops, nb::handle listener) {
    const flow::EvalJob job{model, data, {flow::parse_backend(backend)}, split, clips, crops};
    return unlocked(listener,
                    [&](const Feedback& feedback) { return summarize(flow::eval(job, feedback)); });
  });
  module.def("upgrade", [](const Path& bundle, const Path& output,
                           const std::optional<Board>& board, nb::handle listener) {
    return unlocked(listener, [&](const Feedback& feedback) {
      return summarize(flow::upgrade({bundle, output, board}, feedback));
    });
  });
  module.def("run", run);
  module.def("plan_masks", plan_masks);
  module.def("write_model", flow::write_model);
}

void raise_file_error(int number, std::string_view message) {
  const nb::object error =
      nb::module_::import_("voxsmith._errors").attr("file_error")(number, to_text(message));
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate_file_errors(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FileError& error) {
    raise_file_error(error.number(), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    raise_file_error(error.code().value(), error.path1().string() + ": " + error.code().message());
  }
}

}  // namespace
}  // namespace voxsmith

NB_MODULE(_core, module) {
  module.attr("version") = std::string(voxsmith::flow::version());
  module.attr("temperature") = voxsmith::pruning::kTemperature;
  module.attr("feature_weight") = voxsmith::pruning::kFeatureWeight;
  const nb::exception<voxsmith::InputError> input_error(module, "InputError", PyExc_ValueError);
  const nb::exception<voxsmith::CheckFailure> failure(module, "CheckFailure", PyExc_RuntimeError);
  nb::register_exception_translator(voxsmith::translate_file_errors);
  voxsmith::bind_settings(module);
  voxsmith::bind_steps(module);
}
