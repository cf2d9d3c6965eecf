#include "scenario/files/adapter_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab {
namespace {

/// By the name that the bare model gives the tensor.
using AdapterLayout = std::map<std::string, CheckpointTensor>;

StoredTensors open_adapter(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::exists(folder / "adapter_model.safetensors", error)) {
    refuse("{}: holds no adapter_model.safetensors{}", printable(folder.string()),
           std::filesystem::exists(folder / "adapter_model.bin", error)
               ? "; adapter_model.bin is not read, so save the adapter again with safe_serialization=True"
               : "");
  }
  return open_safetensors_file(folder / "adapter_model.safetensors");
}

/// Only what the scenario trains.
AdapterLayout layout_of(const Scenario& scenario, const TensorNames& names) {
  const ModelParts& whole = scenario.train.lora->also_trains;
  const Names embeddings = {names.path_of("embed") + ".weight", names.path_of("positions") + ".weight"};
  AdapterLayout layout;
  for (CheckpointTensor& tensor : adapter_tensors(scenario.model, names, *scenario.train.lora)) {
    const bool trains_whole = std::ranges::count(embeddings, tensor.name) > 0 ? whole.embedding : whole.head;
    tensor.name = bare_name(tensor.name);
    if (tensor.layer < 0 ? trains_whole : !scenario.train.freeze.has_layer(tensor.layer)) layout[tensor.name] = tensor;
  }
  return layout;
}

bool is_of_vision(const std::string& name) {
  return std::ranges::any_of(Names{"visual.", "vision_", "mlp1.", "multi_modal_projector."},
                             [&](const std::string& part) { return name.starts_with(part); });
}

bool is_of_an_expert(const std::string& name) { return name.find("experts.") != std::string::npos; }

/// Passes over the tensors of experts and towers. A whole part that is absent starts from the model's own weights.
void check_tensors(const StoredTensors& stored, const Scenario& scenario, const TensorNames& names) {
  const AdapterLayout layout = layout_of(scenario, names);
  std::set<std::string> found;
  for (const auto& [stored_name, tensor] : stored) {
    const std::string& name = *found.insert(bare_name(stored_name)).first;
    if (is_of_vision(name) || is_of_an_expert(name)) continue;
    if (!layout.contains(name)) {
      refuse("{}: holds {}, which the scenario does not train; is this the model that the adapter was made for?",
             tensor.file_name, printable(stored_name));
    }
    require_shape(tensor, layout.at(name), "the model and the rank call");
  }
  for (const auto& [name, expected] : layout) {
    if (expected.layer < 0 || found.contains(name)) continue;
    refuse("{}: the adapter lacks {}; is this the model that it was made for?",
           printable(scenario.train.lora->folder.string()), name);
  }
}

}  // namespace

std::vector<CheckpointTensor> adapter_tensors(const ModelShape& model, const TensorNames& names, const Lora& lora) {
  std::vector<CheckpointTensor> tensors;
  Model language = model_of(model);
  language.tower.reset();
  language.mtp_layers = 0;
  for (const CheckpointTensor& base : names.tensors_of(language)) {
    const CheckpointTensor::Part& first = base.parts.front();
    if (base.layer < 0) tensors.push_back(base);
    // peft saves each module's own copy of a tied table.
    if (first.module == "embed" && model.tied) tensors.emplace_back(base).name = names.path_of("head") + ".weight";
    const bool has_one_adapter = base.parts.back().adapter == first.adapter;
    if (!lora.targets.contains(first.adapter) || base.cols == 0 || !has_one_adapter || base.is_of_experts) continue;
    const auto respelled = [](const std::string& weight, const char* factor) {
      return boost::replace_last_copy(weight, ".weight", fmt::format(".{}.weight", factor));
    };
    tensors.push_back({respelled(base.name, "lora_A"),
                       {{respelled(first.name, "lora_a"), first.module, lora.rank}},
                       base.cols,
                       base.layer});
    CheckpointTensor b{.name = respelled(base.name, "lora_B"),
                       .parts = base.parts,
                       .cols = lora.rank,
                       .layer = base.layer,
                       .groups = base.groups};
    for (CheckpointTensor::Part& part : b.parts) part.name = respelled(part.name, "lora_b");
    tensors.push_back(std::move(b));
  }
  return tensors;
}

void check_adapter_fits(const Scenario& scenario) {
  const std::filesystem::path& folder = scenario.train.lora->folder;
  std::error_code error;
  if (!std::filesystem::exists(folder / "adapter_model.safetensors", error)) return;
  check_tensors(open_adapter(folder), scenario, TensorNames(family_of(scenario.model)));
}

AdapterWeights::AdapterWeights(const Scenario& scenario) {
  ensure(scenario.train.lora && !scenario.train.lora->folder.empty(), "the scenario names no adapter");
  const Lora& lora = *scenario.train.lora;
  if (adapts_experts(scenario.model, lora))
    refuse("{}: adapters on experts are not read", printable(lora.folder.string()));
  const TensorNames names(family_of(scenario.model));
  const StoredTensors stored = open_adapter(lora.folder);
  check_tensors(stored, scenario, names);
  const AdapterLayout layout = layout_of(scenario, names);
  for (const auto& [stored_name, tensor] : stored) {
    const auto entry = layout.find(bare_name(stored_name));
    if (entry == layout.end()) {
      refuse("{}: holds {}; a vision tower's, a projector's and an expert's tensors are not read", tensor.file_name,
             printable(stored_name));
    }
    if (!add(tensor, entry->second)) {
      refuse("{}: holds two different tensors for {}; a table that peft has untied is not modelled", tensor.file_name,
             entry->second.parts.front().name);
    }
  }
}

bool adapts_experts(const ModelShape& model, const Lora& lora) {
  return model.experts > 0 &&
         (lora.targets.contains("gate") || lora.targets.contains("up") || lora.targets.contains("down"));
}

}  // namespace shardlab
