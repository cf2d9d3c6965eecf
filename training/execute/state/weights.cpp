#include "training/execute/state/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/errors.h"
#include "core/random.h"
#include "kernels/elementwise.h"
#include "training/compile/packed_weights.h"

namespace shardlab {
namespace {

/// The elements of a part that lie in a range of its bucket, counted from the part's start.
struct Overlap {
  int64_t begin = 0;
  int64_t end = 0;
};

Overlap overlap(const ParameterPart& part, int64_t first, int64_t count) {
  return {std::max<int64_t>(0, first - part.offset), std::min(part.elements(), first + count - part.offset)};
}

}  // namespace

std::vector<BucketPlace> trained_places(const Program& program, int card) {
  const Stage& stage = program.stage_of(card);
  std::vector<BucketPlace> places;
  for (const int index : stage.buckets) {
    const Bucket& bucket = program.buckets[index];
    if (bucket.is_frozen) continue;
    if (!is_per_layer(bucket.role)) places.push_back({card, index, 0});
    for (int layer = 0; layer < std::ssize(stage.layers); ++layer) {
      if (std::ranges::binary_search(bucket.layers, stage.layers[layer])) places.push_back({card, index, layer});
    }
  }
  return places;
}

Region region_of(const Program& program, const Parameter& parameter, int card) {
  const Group ranks = parameter.experts > 0 ? Group::expert_tensor : Group::tensor;
  const int slice = program.mesh.rank(ranks, card) / (program.mesh.size(ranks) / parameter.slices);
  const int64_t first = slice * parameter.slice_extent;
  if (parameter.split == Split::cols) return {0, parameter.rows, first, parameter.slice_extent};
  return {first, std::clamp<int64_t>(parameter.rows - first, 0, parameter.slice_extent), 0, parameter.cols};
}

kernels::PackedPart packed_part_on(const Program& program, const Parameter& parameter, int card) {
  kernels::PackedPart part = packed_part(program, parameter);
  const Region region = region_of(program, parameter, card);
  part.first_row = region.first_row;
  part.first_col = region.first_col;
  return part;
}

std::vector<ParameterPart> parameter_parts(const Program& program, const BucketPlace& place) {
  const Bucket& bucket = program.buckets[place.bucket];
  const int layer = is_per_layer(bucket.role) ? program.stage_of(place.card).layers[place.layer] : kNoLayer;
  std::vector<ParameterPart> parts;
  for (const int index : bucket.parameters) {
    const Parameter& parameter = program.parameters[index];
    const Region region = region_of(program, parameter, place.card);
    if (parameter.experts == 0) {
      parts.push_back({&parameter, program.whole_name(parameter, layer, 0), region, parameter.offset});
      continue;
    }
    const int64_t first_expert = program.mesh.rank(Group::expert, place.card) * program.local_experts;
    const int64_t each = program.tensors[parameter.weight].stored_elements() / program.local_experts;
    for (int64_t i = 0; i < program.local_experts; ++i) {
      parts.push_back(
          {&parameter, program.whole_name(parameter, layer, first_expert + i), region, parameter.offset + i * each});
    }
  }
  return parts;
}

int64_t slice_start(const Program& program, const Bucket& bucket, int card) {
  return program.mesh.rank(bucket.spread_over, card) * (bucket.elements / program.mesh.size(bucket.spread_over));
}

std::vector<SliceRun> runs_of_slice(const Program& program, const BucketPlace& place) {
  const Bucket& bucket = program.buckets[place.bucket];
  const int64_t first = slice_start(program, bucket, place.card);
  std::vector<SliceRun> runs;
  for (const ParameterPart& part : parameter_parts(program, place)) {
    const auto [begin, end] = overlap(part, first, bucket.elements / program.mesh.size(bucket.spread_over));
    if (begin < end) runs.push_back({part, begin, part.offset + begin - first, end - begin});
  }
  return runs;
}

bool counts_slice(const Program& program, const Bucket& bucket, int card) {
  return std::ranges::all_of(bucket.copied_over, [&](Group group) { return program.mesh.rank(group, card) == 0; });
}

std::vector<TensorIds> loaded_tensors(const Program& program) {
  std::vector<TensorIds> by_bucket(program.buckets.size());
  for (const Block& block : program.blocks) {
    for (const Op& op : block.ops) {
      if (op.kind == OpKind::initialise) by_bucket[op.get<attr::State>().bucket] = op.outputs;
    }
  }
  return by_bucket;
}

void require_trained_parameters(const Program& program, WholeState& state) {
  for (int card = 0; card < program.mesh.cards(); ++card) {
    for (const BucketPlace& place : trained_places(program, card)) {
      for (const ParameterPart& part : parameter_parts(program, place)) {
        const WholeParameter& whole = state.require(part.name, part.parameter->rows, part.parameter->cols);
        if (state.progress.updates > 0 && whole.slots.size() != program.buckets[place.bucket].slots.size()) {
          refuse("the checkpoint's optimizer state for {} is not that of this job's optimizer", part.name);
        }
      }
    }
  }
}

InitialWeights::InitialWeights(const Scenario& scenario, const WholeState* restored)
    : dtype_(scenario.precision.dtype), seed_(scenario.train.seed), restored_(restored) {
  const std::optional<Lora>& lora = scenario.train.lora;
  if (restored == nullptr && lora && !lora->folder.empty()) adapter_.emplace(scenario);
  if ((restored == nullptr || scenario.train.freezes_weights()) && !scenario.model.weights_folder.empty())
    pretrained_.emplace(scenario.model);
  if (pretrained_ && pretrained_->holds(kScoreWeight) && scenario.train.objective != ObjectiveKind::reward) {
    refuse("{}: holds a reward model, which has no head for tokens; set train.objective to reward",
           printable(scenario.model.weights_folder.string()));
  }
}

std::vector<float> InitialWeights::read(const Program& program, const BucketPlace& place, int64_t first,
                                        int64_t count) const {
  std::vector<float> values(count);
  for (const ParameterPart& part : parameter_parts(program, place)) {
    const auto [begin, end] = overlap(part, first, count);
    if (begin < end) read_part(part, begin, std::span(values).subspan(part.offset + begin - first, end - begin));
  }
  return values;
}

std::vector<std::byte> InitialWeights::read_packed(const Program& program, const BucketPlace& place) const {
  std::vector<std::byte> packed(program.buckets[place.bucket].elements);
  for (ParameterPart part : parameter_parts(program, place)) {
    const Parameter& parameter = *part.parameter;
    part.region = {0, parameter.rows, 0, parameter.cols};
    std::vector<float> values(part.elements());
    read_part(part, 0, values);
    const kernels::Matrix whole = kernels::matrix_of(values.data(), parameter.rows, parameter.cols);
    std::vector<std::byte> loaded(part.elements() * element_bytes(dtype_));
    kernels::convert(whole, {loaded.data(), dtype_, whole.rows, whole.cols});
    kernels::convert({loaded.data(), dtype_, whole.rows, whole.cols}, whole);
    kernels::quantize(packed_part_on(program, parameter, place.card), whole, packed.data() + part.offset);
  }
  return packed;
}

void InitialWeights::read_part(const ParameterPart& part, int64_t begin, std::span<float> values) const {
  const Parameter& parameter = *part.parameter;
  const int64_t count = std::ssize(values);
  if (restored_ != nullptr && !parameter.is_frozen) {
    const std::vector<float>& whole = restored_->parameters.at(part.name).weights;
    for (int64_t i = 0; i < count; ++i) values[i] = whole[part.global_offset(begin + i)];
    return;
  }
  const bool in_adapter = adapter_ && adapter_->holds(part.name) && !parameter.is_reference;
  if (in_adapter || (pretrained_ && pretrained_->holds(part.name))) {
    Region rows = part.region;
    rows.first_row += begin / rows.cols;
    rows.rows = (begin + count - 1) / rows.cols - begin / rows.cols + 1;
    const std::vector<float> stored = in_adapter ? adapter_->read(part.name, rows) : pretrained_->read(part.name, rows);
    std::copy_n(stored.begin() + begin % rows.cols, count, values.begin());
    return;
  }
  const RandomStream random(seed_, part.name);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(parameter.initial_mean +
                                   parameter.initial_deviation * random.normal(part.global_offset(begin + i)));
  }
}

std::uint64_t digest_of_slice(const Program& program, const BucketPlace& place, std::span<const float> slice) {
  std::uint64_t digest = 0;
  for (const SliceRun& run : runs_of_slice(program, place)) {
    const RandomStream keys(0, run.part.name);
    for (int64_t i = 0; i < run.count; ++i) {
      // Adding zero makes the two zeros one.
      const auto bits = std::bit_cast<std::uint32_t>(slice[run.in_slice + i] + 0.0F);
      digest += mix_bits(keys.bits(run.part.global_offset(run.in_part + i)) + bits);
    }
  }
  return digest;
}

}  // namespace shardlab
