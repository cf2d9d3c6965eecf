#include "training/execute/state/training_state.h"

#include <algorithm>
#include <limits>

#include "core/errors.h"
#include "io/document.h"

namespace shardlab {
namespace {

void place(const StateShard& shard, const std::vector<float>& part, std::vector<float>& whole) {
  if (part.empty()) return;
  whole.resize(shard.rows * shard.cols, std::numeric_limits<float>::quiet_NaN());
  for_each_row_run(shard.region, shard.cols, shard.first, std::ssize(part),
                   [&](int64_t done, int64_t offset, int64_t length) {
                     std::copy_n(part.begin() + done, length, whole.begin() + offset);
                   });
}

struct Packer {
  std::string bytes;

  void value(const auto& plain) { bytes.append(reinterpret_cast<const char*>(&plain), sizeof(plain)); }
  void size(const auto& items) { value(items.size()); }
  void sequence(const auto& items) {
    size(items);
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
  void size(auto& items) {
    std::size_t count = 0;
    value(count);
    items.resize(count);
  }
  void sequence(auto& items) {
    size(items);
    take(items.data(), items.size() * sizeof(items[0]));
  }
};

void transfer(auto& archive, auto& shard) {
  archive.sequence(shard.name);
  archive.value(shard.rows);
  archive.value(shard.cols);
  archive.value(shard.region);
  archive.value(shard.first);
  archive.sequence(shard.weights);
  archive.size(shard.slots);
  for (auto& slot : shard.slots) archive.sequence(slot);
}

}  // namespace

void WholeState::add(const StateShard& shard) {
  const Region& region = shard.region;
  ensure(std::min({region.first_row, region.rows, region.first_col, region.cols, shard.first}) >= 0 &&
             region.first_row + region.rows <= shard.rows && region.first_col + region.cols <= shard.cols &&
             shard.first + std::ssize(shard.weights) <= region.rows * region.cols,
         "a shard of {} lies outside it", shard.name);
  WholeParameter& whole = parameters.try_emplace(shard.name, WholeParameter{shard.rows, shard.cols}).first->second;
  ensure(whole.rows == shard.rows && whole.cols == shard.cols, "the shards of {} differ on its shape", shard.name);
  place(shard, shard.weights, whole.weights);
  whole.slots.resize(std::max(whole.slots.size(), shard.slots.size()));
  for (std::size_t slot = 0; slot < shard.slots.size(); ++slot) {
    ensure(shard.slots[slot].size() == shard.weights.size(), "a shard of {} has moments that do not match its weights",
           shard.name);
    place(shard, shard.slots[slot], whole.slots[slot]);
  }
}

WholeParameter& WholeState::require(const std::string& name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) refuse("the checkpoint lacks {}, which its model has", printable(name));
  return found->second;
}

WholeParameter& WholeState::require(const std::string& name, int64_t rows, int64_t cols) {
  WholeParameter& found = require(name);
  if (found.rows != rows || found.cols != cols) {
    refuse("the checkpoint's {} is {} x {}, and its model's is {} x {}", printable(name), found.rows, found.cols, rows,
           cols);
  }
  return found;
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
