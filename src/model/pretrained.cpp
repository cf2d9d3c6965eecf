#include "model/pretrained.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/errors.h"

namespace shardlab {
namespace {

/// Named as the bare model names them. Older files also hold masks and rotary frequencies.
StoredTensors open_parameters(const ModelShape& model, const TensorNames& names) {
  StoredTensors parameters;
  for (auto& [name, tensor] : open_safetensors(model.weights_folder)) {
    if (name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with(".inv_freq")) continue;
    if (!parameters.emplace(names.unwrapped(name), tensor).second) {
      refuse("{}: holds {} twice, with and without its prefix", tensor.file_name, printable(name));
    }
  }
  return parameters;
}

/// Of two tied tensors, a file may keep either or both.
void merge_tied(StoredTensors& stored, const TensorNames& names) {
  const auto head = stored.extract(names.path_of("head") + ".weight");
  if (head.empty()) return;
  const auto embedding = stored.emplace(names.unwrapped(names.path_of("embed")) + ".weight", head.mapped()).first;
  if (embedding->second.bytes == head.mapped().bytes) return;
  refuse("{}: {} differs from the embedding that config.json ties it to; set tie_word_embeddings to false",
         head.mapped().file_name, head.key());
}

/// Of the family's layouts, the one that has the most of the stored names.
std::vector<CheckpointTensor> nearest_layout(const ModelShape& model, const StoredTensors& stored) {
  std::vector<std::vector<CheckpointTensor>> layouts;
  for (const TensorNames& names : TensorNames::all_of(family_of(model))) {
    for (CheckpointTensor& tensor : layouts.emplace_back(names.tensors_of(model_of(model)))) {
      tensor.name = names.unwrapped(tensor.name);
    }
  }
  return *std::ranges::max_element(layouts, {}, [&](const std::vector<CheckpointTensor>& layout) {
    return std::ranges::count_if(layout, [&](const CheckpointTensor& tensor) { return stored.contains(tensor.name); });
  });
}

}  // namespace

void require_shape(const StoredTensor& stored, const CheckpointTensor& expected, std::string_view source) {
  if (stored.shape == expected.shape()) return;
  refuse("{}: {} has shape [{}], but {} for [{}]", stored.file_name, expected.name,
         printable(fmt::format("{}", fmt::join(stored.shape, ", "))), source, fmt::join(expected.shape(), ", "));
}

bool StoredWeights::add(const StoredTensor& stored, const CheckpointTensor& layout) {
  if (!stored.is_readable()) {
    refuse("{}: {} is {}; expected F32, F16 or BF16", stored.file_name, layout.name, printable(stored.dtype));
  }
  Parameter parameter{stored, 0, std::max<int64_t>(layout.cols, 1)};
  parameter.row_stride = layout.is_transposed ? 1 : parameter.cols;
  parameter.col_stride = layout.is_transposed ? layout.rows() : 1;
  for (const CheckpointTensor::Part& part : layout.parts) {
    parameter.rows = part.rows;
    const auto [held, is_new] = parameters_.emplace(part.name, parameter);
    if (!is_new && held->second.tensor.bytes != stored.bytes) return false;
    parameter.first += part.rows * parameter.row_stride;
  }
  return true;
}

std::vector<float> StoredWeights::read(const std::string& name, const Region& region) const {
  ensure(holds(name), "the stored weights have no parameter {}", name);
  const Parameter& parameter = parameters_.at(name);
  ensure(std::min({region.first_row, region.rows, region.first_col, region.cols}) >= 0 &&
             region.first_row + region.rows <= parameter.rows && region.first_col + region.cols <= parameter.cols,
         "{} x {} at ({}, {}) is outside {}, which is {} x {}", region.rows, region.cols, region.first_row,
         region.first_col, name, parameter.rows, parameter.cols);
  std::vector<float> values(region.rows * region.cols);
  for (int64_t row = 0; row < region.rows; ++row) {
    parameter.tensor.read(
        parameter.first + (region.first_row + row) * parameter.row_stride + region.first_col * parameter.col_stride,
        parameter.col_stride, std::span(values).subspan(row * region.cols, region.cols));
  }
  return values;
}

PretrainedWeights::PretrainedWeights(const ModelShape& model) {
  const TensorNames names(family_of(model));
  StoredTensors stored = open_parameters(model, names);
  if (model.tied) merge_tied(stored, names);
  for (const CheckpointTensor& expected : nearest_layout(model, stored)) {
    const auto entry = stored.extract(expected.name);
    if (entry.empty()) {
      refuse("{}: the safetensors lack {}, which config.json calls for", printable(model.weights_folder.string()),
             expected.name);
    }
    add(entry.mapped(), expected);
    require_shape(entry.mapped(), expected, "config.json calls");
  }
  if (!stored.empty()) {
    refuse("{}: holds {}, which is no part of the model in config.json", stored.begin()->second.file_name,
           printable(stored.begin()->first));
  }
}

}  // namespace shardlab
