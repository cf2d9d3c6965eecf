#include "training/execute/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/random.h"

namespace shardlab {
namespace {

/// The elements of a piece that lie in a range of its bucket, counted from the piece's start.
struct Overlap {
  int64_t begin = 0;
  int64_t end = 0;
};

Overlap overlap(const Piece& piece, int64_t first, int64_t count) {
  return {std::max<int64_t>(0, first - piece.offset), std::min(piece.elements(), first + count - piece.offset)};
}

}  // namespace

std::vector<Piece> pieces_of(const Program& program, const BucketPlace& place) {
  const Bucket& bucket = program.buckets[place.bucket];
  const std::string prefix =
      bucket.per_layer ? fmt::format("layers.{}.", program.stage_of(place.card).layers[place.layer]) : "";
  std::vector<Piece> pieces;
  for (const int index : bucket.parameters) {
    const Parameter& parameter = program.parameters[index];
    pieces.push_back({&parameter, prefix + parameter.name, {0, parameter.rows, 0, parameter.cols}, parameter.offset});
  }
  return pieces;
}

int64_t slice_start(const Program& program, const Bucket& bucket, int card) {
  return program.mesh.rank(bucket.spread_over, card) * (bucket.elements / program.mesh.size(bucket.spread_over));
}

bool counts_slice(const Program& program, const Bucket& bucket, int card) {
  return std::ranges::all_of(bucket.copied_over, [&](Group group) { return program.mesh.rank(group, card) == 0; });
}

InitialWeights::InitialWeights(const Scenario& scenario) : seed_(scenario.train.seed) {
  if (!scenario.model.weights_folder.empty()) pretrained_.emplace(scenario.model);
}

std::vector<float> InitialWeights::read(const Program& program, const BucketPlace& place, int64_t first,
                                        int64_t count) const {
  std::vector<float> values(count);
  for (const Piece& piece : pieces_of(program, place)) {
    const auto [begin, end] = overlap(piece, first, count);
    if (begin >= end) continue;
    const auto out = values.begin() + (piece.offset + begin - first);
    if (pretrained_) {
      Region rows = piece.region;
      rows.first_row += begin / rows.cols;
      rows.rows = (end - 1) / rows.cols - begin / rows.cols + 1;
      std::copy_n(pretrained_->read(piece.name, rows).begin() + begin % rows.cols, end - begin, out);
      continue;
    }
    const RandomStream random(seed_, piece.name);
    const Parameter& parameter = *piece.parameter;
    for (int64_t i = begin; i < end; ++i) {
      out[i - begin] = static_cast<float>(parameter.initial_mean +
                                          parameter.initial_deviation * random.normal(piece.global_offset(i)));
    }
  }
  return values;
}

std::uint64_t digest_of_slice(const Program& program, const BucketPlace& place, std::span<const float> slice) {
  const int64_t first = slice_start(program, program.buckets[place.bucket], place.card);
  std::uint64_t digest = 0;
  for (const Piece& piece : pieces_of(program, place)) {
    const RandomStream keys(0, piece.name);
    const auto [begin, end] = overlap(piece, first, std::ssize(slice));
    for (int64_t i = begin; i < end; ++i) {
      // Adding zero makes the two zeros one.
      const auto bits = std::bit_cast<std::uint32_t>(slice[piece.offset + i - first] + 0.0F);
      digest += mix_bits(keys.bits(piece.global_offset(i)) + bits);
    }
  }
  return digest;
}

}  // namespace shardlab
