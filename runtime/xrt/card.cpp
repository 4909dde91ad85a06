// Opens all of a card's engines, and shares samples out among them.
#include <algorithm>
#include <deque>
#include <future>
#include <stdexcept>
#include <vector>

#include "internal.h"
#include "voxsmith_card.h"
#include "xrt_engine.hpp"

using voxsmith::XrtEngine;

struct voxsmith_card {
  std::deque<XrtEngine> engines;
  std::string error;

  voxsmith_status note(size_t engine, voxsmith_status status) {
    if (status != VOXSMITH_OK) {
      error = engines[engine].take_error();
    }
    return status;
  }
};

struct voxsmith_card_model {
  voxsmith_card* card;
  std::vector<voxsmith_model*> copies;
};

namespace {

constexpr const char* kInstancePrefix = "voxsmith_top:";

voxsmith_status load_design(voxsmith_card& card, unsigned index, const std::string& path) {
  try {
    const xrt::xclbin design(path);
    std::vector<xrt::xclbin::ip> instances;
    for (const xrt::xclbin::ip& instance : design.get_ips()) {
      if (instance.get_name().rfind(kInstancePrefix, 0) == 0) {
        instances.push_back(instance);
      }
    }
    if (instances.empty()) {
      card.error = path + ": it has no Voxsmith engine. Link the project of `voxsmith synth`.";
      return VOXSMITH_WRONG_ENGINE;
    }
    std::sort(instances.begin(), instances.end(),
              [](const auto& one, const auto& other) { return one.get_name() < other.get_name(); });
    xrt::device device(index);
    const xrt::uuid loaded = device.load_xclbin(design);
    for (const xrt::xclbin::ip& instance : instances) {
      card.engines.emplace_back(device, loaded, instance);
    }
    return VOXSMITH_OK;
  } catch (const std::exception& error) {
    card.error = path + " on card " + std::to_string(index) + ": " + error.what() +
                 ". Check that XRT lists the card, that the xclbin was linked for its shell, and "
                 "that no other program has it.";
    return VOXSMITH_SYSTEM_ERROR;
  }
}

template <class Value>
std::vector<Value*> sample_of(Value* const* arrays, size_t sample, const voxsmith_model* model,
                              const voxsmith_port* (*port_at)(const voxsmith_model*, int)) {
  std::vector<Value*> pointers;
  for (int index = 0; port_at(model, index) != nullptr; ++index) {
    pointers.push_back(arrays[index] + sample * port_at(model, index)->elements);
  }
  return pointers;
}

/// Samples `first`, `first + step` and so on, each packed while the one before it runs.
voxsmith_status run_share(voxsmith_model* model, size_t first, size_t step, size_t count,
                          const float* const* inputs, float* const* outputs) {
  voxsmith_status status = voxsmith_require_idle(model);
  if (status != VOXSMITH_OK) {
    return status;
  }
  size_t next = first;
  for (size_t oldest = first; status == VOXSMITH_OK && oldest < count; oldest += step) {
    for (; status == VOXSMITH_OK && next < count && next <= oldest + step; next += step) {
      status = voxsmith_submit(model, sample_of(inputs, next, model, voxsmith_input).data());
      if (status == VOXSMITH_NO_MEMORY && next > oldest) {
        status = VOXSMITH_OK;  // There is no room for a second sample, so it waits its turn.
        break;
      }
    }
    if (status == VOXSMITH_OK) {
      status = voxsmith_wait(model, sample_of(outputs, oldest, model, voxsmith_output).data());
    }
  }
  if (status != VOXSMITH_OK) {
    voxsmith_cancel(model);
  }
  return status;
}

}  // namespace

voxsmith_status voxsmith_card_open(voxsmith_card** card, unsigned device, const char* xclbin) {
  voxsmith_card& opened = *(*card = new voxsmith_card);
  voxsmith_status status = load_design(opened, device, xclbin);
  for (size_t index = 0; status == VOXSMITH_OK && index < opened.engines.size(); ++index) {
    status = opened.note(index, opened.engines[index].open());
  }
  return status;
}

voxsmith_status voxsmith_card_bring_up(voxsmith_card** card, unsigned device, const char* xclbin,
                                       const voxsmith_bring_up_options* options) {
  voxsmith_card& opened = *(*card = new voxsmith_card);
  voxsmith_status status = load_design(opened, device, xclbin);
  if (status != VOXSMITH_OK) {
    voxsmith_report_no_platform(options, opened.error.c_str());
  }
  voxsmith_bring_up_options each = *options;
  for (size_t index = 0; status == VOXSMITH_OK && index < opened.engines.size(); ++index) {
    status = opened.note(index, voxsmith_bring_up(&opened.engines[index].engine(), &each));
    each.board_path = nullptr;
  }
  return status;
}

void voxsmith_card_close(voxsmith_card* card) {
  delete card;
}

const char* voxsmith_card_error(const voxsmith_card* card) {
  return card->error.c_str();
}

int voxsmith_card_engine_count(const voxsmith_card* card) {
  return static_cast<int>(card->engines.size());
}

voxsmith_engine* voxsmith_card_engine(voxsmith_card* card, int index) {
  const bool exists = index >= 0 && index < voxsmith_card_engine_count(card);
  return exists ? &card->engines[index].engine() : nullptr;
}

voxsmith_status voxsmith_card_load(voxsmith_card* card, const char* folder,
                                   voxsmith_card_model** model) {
  *model = new voxsmith_card_model{card, std::vector<voxsmith_model*>(card->engines.size())};
  voxsmith_status status = VOXSMITH_OK;
  for (size_t index = 0; status == VOXSMITH_OK && index < card->engines.size(); ++index) {
    voxsmith_engine* engine = &card->engines[index].engine();
    status = card->note(index, voxsmith_load(engine, folder, &(*model)->copies[index]));
  }
  if (status != VOXSMITH_OK) {
    voxsmith_card_unload(*model);
    *model = nullptr;
  }
  return status;
}

void voxsmith_card_unload(voxsmith_card_model* model) {
  if (model != nullptr) {
    std::for_each(model->copies.begin(), model->copies.end(), voxsmith_unload);
  }
  delete model;
}

voxsmith_model* voxsmith_card_model_on(voxsmith_card_model* model, int engine) {
  return voxsmith_card_engine(model->card, engine) != nullptr ? model->copies[engine] : nullptr;
}

voxsmith_status voxsmith_card_run(voxsmith_card_model* model, size_t count,
                                  const float* const* inputs, float* const* outputs) {
  const size_t engines = model->copies[0]->state_count > 0 ? 1 : model->copies.size();
  std::vector<std::future<voxsmith_status>> shares;
  for (size_t index = 0; index < std::min(engines, count); ++index) {
    shares.push_back(std::async(std::launch::async, run_share, model->copies[index], index, engines,
                                count, inputs, outputs));
  }
  voxsmith_status first_failure = VOXSMITH_OK;
  for (size_t index = 0; index < shares.size(); ++index) {
    const voxsmith_status status = shares[index].get();
    if (first_failure == VOXSMITH_OK) {
      first_failure = model->card->note(index, status);
    }
  }
  return first_failure;
}
