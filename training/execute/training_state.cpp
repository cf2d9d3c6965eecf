#include "training/execute/training_state.h"

#include <algorithm>

#include "core/errors.h"

namespace shardlab {
namespace {

void place(const StateShard& shard, const std::vector<float>& part, std::vector<float>& whole) {
  if (part.empty()) return;
  whole.resize(shard.rows * shard.cols);
  const Region& region = shard.region;
  for (int64_t done = 0; done < std::ssize(part);) {
    const int64_t row = (shard.first + done) / region.cols;
    const int64_t col = (shard.first + done) % region.cols;
    const int64_t count = std::min(region.cols - col, std::ssize(part) - done);
    std::copy_n(part.begin() + done, count,
                whole.begin() + (region.first_row + row) * shard.cols + region.first_col + col);
    done += count;
  }
}

struct Packer {
  std::string bytes;

  void value(const auto& plain) { bytes.append(reinterpret_cast<const char*>(&plain), sizeof(plain)); }
  void sequence(const auto& items) {
    value(items.size());
    bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0]));
  }
};

struct Unpacker {
  std::string_view bytes;

  void take(void* out, std::size_t count) {
    ensure(count <= bytes.size(), "another process's training state ends {} bytes early", count - bytes.size());
    std::copy_n(bytes.data(), count, static_cast<char*>(out));
    bytes.remove_prefix(count);
  }
  void value(auto& plain) { take(&plain, sizeof(plain)); }
  void sequence(auto& items) {
    std::size_t count = 0;
    value(count);
    items.resize(count);
    take(items.data(), count * sizeof(items[0]));
  }
};

void transfer(auto& archive, auto& shard) {
  archive.sequence(shard.name);
  archive.value(shard.rows);
  archive.value(shard.cols);
  archive.value(shard.region);
  archive.value(shard.first);
  archive.sequence(shard.weights);
  archive.sequence(shard.means);
  archive.sequence(shard.variances);
}

}  // namespace

void WholeState::add(const StateShard& shard) {
  const Region& region = shard.region;
  ensure(std::min({region.first_row, region.rows, region.first_col, region.cols, shard.first}) >= 0 &&
             region.first_row + region.rows <= shard.rows && region.first_col + region.cols <= shard.cols &&
             shard.first + std::ssize(shard.weights) <= region.rows * region.cols,
         "a shard of {} lies outside it", shard.name);
  ensure(shard.means.size() == shard.variances.size() &&
             (shard.means.empty() || shard.means.size() == shard.weights.size()),
         "a shard of {} has moments that do not match its weights", shard.name);
  WholeParameter& whole = parameters.try_emplace(shard.name, WholeParameter{shard.rows, shard.cols}).first->second;
  ensure(whole.rows == shard.rows && whole.cols == shard.cols, "the shards of {} differ on its shape", shard.name);
  place(shard, shard.weights, whole.weights);
  place(shard, shard.means, whole.means);
  place(shard, shard.variances, whole.variances);
}

WholeState assemble(const Snapshot& own, Processes& processes) {
  WholeState state{.progress = own.progress};
  Packer packer;
  for (const auto& [card, shards] : own.cards) {
    for (const StateShard& shard : shards) {
      state.add(shard);
      if (processes.count() > 1) transfer(packer, shard);
    }
  }
  const std::vector<std::string> by_rank = processes.share(packer.bytes);
  for (int rank = 0; rank < processes.count(); ++rank) {
    if (rank == processes.rank()) continue;
    StateShard shard;
    for (Unpacker unpacker{by_rank[rank]}; !unpacker.bytes.empty(); state.add(shard)) transfer(unpacker, shard);
  }
  return state;
}

}  // namespace shardlab
