#include "scenario/files/adapter_weights.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab {
namespace {

using Shape = std::vector<int64_t>;

struct Expected {
  std::string name;  ///< ours
  Shape shape;
  bool is_required = true;
};

/// By the name that the bare model gives the tensor.
using Layout = std::map<std::string, Expected>;

struct Projection {
  std::string target;
  std::string module;
  int64_t outputs = 0;
  int64_t inputs = 0;
};

std::vector<Projection> projections_of(const ModelShape& model) {
  const int64_t hidden = model.hidden;
  const int64_t q_width = model.heads * model.head_dim;
  const int64_t kv_width = model.kv_heads * model.head_dim;
  if (model.arch == Arch::gpt) {
    return {{"out", "attn.c_proj", hidden, q_width},
            {"up", "mlp.c_fc", model.ffn, hidden},
            {"down", "mlp.c_proj", hidden, model.ffn}};
  }
  return {{"q", "self_attn.q_proj", q_width, hidden},   {"k", "self_attn.k_proj", kv_width, hidden},
          {"v", "self_attn.v_proj", kv_width, hidden},  {"out", "self_attn.o_proj", hidden, q_width},
          {"gate", "mlp.gate_proj", model.ffn, hidden}, {"up", "mlp.up_proj", model.ffn, hidden},
          {"down", "mlp.down_proj", hidden, model.ffn}};
}

void add_adapters(Layout& layout, const Scenario& scenario) {
  const Lora& lora = *scenario.train.lora;
  for (const auto& [target, module, outputs, inputs] : projections_of(scenario.model)) {
    if (!lora.targets.contains(target) || (scenario.model.experts > 0 && module.starts_with("mlp."))) continue;
    for (int64_t layer = 0; layer < scenario.model.layers; ++layer) {
      if (scenario.train.freeze.has_layer(layer)) continue;
      const std::string theirs =
          fmt::format("{}.{}.{}", scenario.model.arch == Arch::gpt ? "h" : "layers", layer, module);
      const std::string ours = fmt::format("layers.{}.{}", layer, target);
      layout[theirs + ".lora_A.weight"] = {ours + ".lora_a.weight", {lora.rank, inputs}};
      layout[theirs + ".lora_B.weight"] = {ours + ".lora_b.weight", {outputs, lora.rank}};
    }
  }
}

/// peft's modules_to_save. One that is absent starts from the model's own weights.
void add_whole_parts(Layout& layout, const ModelShape& model, const ModelParts& parts) {
  const bool gpt = model.arch == Arch::gpt;
  if (parts.embedding) {
    layout[gpt ? "wte.weight" : "embed_tokens.weight"] = {"embed.weight", {model.vocab, model.hidden}, false};
    if (gpt) layout["wpe.weight"] = {"positions.weight", {model.positions, model.hidden}, false};
  }
  if (parts.head) {
    layout["lm_head.weight"] = {model.tied ? "embed.weight" : "head.weight", {model.vocab, model.hidden}, false};
    layout[gpt ? "ln_f.weight" : "norm.weight"] = {"final_norm.weight", {model.hidden}, false};
    if (gpt) layout["ln_f.bias"] = {"final_norm.bias", {model.hidden}, false};
  }
}

/// Without the prefixes of peft and of the models that wrap the layers.
std::string bare_name(std::string name) {
  for (std::size_t before = 0; before != name.size();) {
    before = name.size();
    for (const std::string_view wrapper : {"base_model.", "model.", "transformer.", "language_model."}) {
      if (name.starts_with(wrapper)) name.erase(0, wrapper.size());
    }
  }
  return name;
}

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

Layout layout_of(const Scenario& scenario) {
  Layout layout;
  add_adapters(layout, scenario);
  add_whole_parts(layout, scenario.model, scenario.train.lora->also_trains);
  return layout;
}

bool is_of_vision(const std::string& name) {
  return std::ranges::any_of(Names{"visual.", "vision_", "mlp1.", "multi_modal_projector."},
                             [&](const std::string& part) { return name.starts_with(part); });
}

bool is_of_an_expert(const std::string& name) { return name.find("experts.") != std::string::npos; }

/// Passes over the tensors of experts and towers.
void check_tensors(const StoredTensors& stored, Layout layout, const std::filesystem::path& folder) {
  for (const auto& [stored_name, tensor] : stored) {
    const std::string name = bare_name(stored_name);
    if (is_of_vision(name) || is_of_an_expert(name)) continue;
    const auto entry = layout.find(name);
    if (entry == layout.end()) {
      refuse("{}: holds {}, which the scenario does not train; is this the model that the adapter was made for?",
             tensor.file_name, printable(stored_name));
    }
    if (tensor.shape != entry->second.shape) {
      refuse("{}: {} has shape [{}], but the model and the rank call for [{}]", tensor.file_name, name,
             printable(fmt::format("{}", fmt::join(tensor.shape, ", "))), fmt::join(entry->second.shape, ", "));
    }
    entry->second.is_required = false;
  }
  for (const auto& [name, expected] : layout) {
    if (!expected.is_required) continue;
    refuse("{}: the adapter lacks {}; is this the model that it was made for?", printable(folder.string()), name);
  }
}

}  // namespace

void check_adapter_fits(const Scenario& scenario) {
  const std::filesystem::path& folder = scenario.train.lora->folder;
  std::error_code error;
  if (!std::filesystem::exists(folder / "adapter_model.safetensors", error)) return;
  check_tensors(open_adapter(folder), layout_of(scenario), folder);
}

AdapterWeights::AdapterWeights(const Scenario& scenario) {
  ensure(scenario.train.lora && !scenario.train.lora->folder.empty(), "the scenario names no adapter");
  const Lora& lora = *scenario.train.lora;
  const auto adapts = [&](const char* target) { return lora.targets.contains(target); };
  if (scenario.model.experts > 0 && (adapts("gate") || adapts("up") || adapts("down"))) {
    refuse("{}: adapters on experts are not read", printable(lora.folder.string()));
  }
  const Layout layout = layout_of(scenario);
  const StoredTensors stored = open_adapter(lora.folder);
  check_tensors(stored, layout, lora.folder);
  for (const auto& [stored_name, tensor] : stored) {
    const auto entry = layout.find(bare_name(stored_name));
    if (entry == layout.end()) {
      refuse("{}: holds {}; a vision tower's, a projector's and an expert's tensors are not read", tensor.file_name,
             printable(stored_name));
    }
    const Expected& expected = entry->second;
    if (!tensor.is_readable()) {
      refuse("{}: {} is {}; expected F32, F16 or BF16", tensor.file_name, entry->first, printable(tensor.dtype));
    }
    if (tensors_.emplace(expected.name, tensor).first->second.bytes != tensor.bytes) {
      refuse("{}: holds two different tensors for {}; a table that peft has untied is not modelled", tensor.file_name,
             expected.name);
    }
  }
}

bool AdapterWeights::holds(const std::string& name) const { return tensors_.contains(name); }

std::vector<float> AdapterWeights::read(const std::string& name, const Region& region) const {
  ensure(holds(name), "the adapter has no parameter {}", name);
  const StoredTensor& tensor = tensors_.at(name);
  const int64_t rows = tensor.shape.front();
  const int64_t cols = tensor.shape.size() == 2 ? tensor.shape.back() : 1;
  ensure(std::min({region.first_row, region.rows, region.first_col, region.cols}) >= 0 &&
             region.first_row + region.rows <= rows && region.first_col + region.cols <= cols,
         "{} x {} at ({}, {}) is outside {}, which is {} x {}", region.rows, region.cols, region.first_row,
         region.first_col, name, rows, cols);
  std::vector<float> values(region.rows * region.cols);
  for (int64_t row = 0; row < region.rows; ++row) {
    tensor.read((region.first_row + row) * cols + region.first_col, 1,
                std::span(values).subspan(row * region.cols, region.cols));
  }
  return values;
}

}  // namespace shardlab
