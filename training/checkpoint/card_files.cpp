#include "training/checkpoint/card_files.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "core/lists.h"
#include "io/document.h"
#include "io/safetensors.h"
#include "io/safetensors_writer.h"

namespace shardlab::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndexFile = "model.safetensors.index.json";

/// The weights, and after the first update the optimizer's slots.
Names parts_of(const ShardEntry& entry, const Names& slots) {
  return chained({"weights"}, Names(slots.begin(), slots.begin() + entry.slots_among(slots)));
}

std::string file_name(int card) { return fmt::format("card-{:05}.safetensors", card); }

std::string tensor_name(const std::string& part, const ShardEntry& entry, int card) {
  return fmt::format("{}/{}/{}", part, entry.name, card);
}

int64_t tensor_bytes(const ShardEntry& entry) { return entry.count * static_cast<int64_t>(sizeof(float)); }

std::uint32_t crc32_of(const std::vector<float>& values) {
  return checksum_of({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}).crc32;
}

nlohmann::json weight_map_of(const std::vector<CardFile>& files, const Names& slots) {
  nlohmann::json weight_map = nlohmann::json::object();
  for (const CardFile& file : files) {
    for (const ShardEntry& entry : file.shards) {
      for (const std::string& part : parts_of(entry, slots))
        weight_map[tensor_name(part, entry, file.card)] = file_name(file.card);
    }
  }
  return weight_map;
}

[[noreturn]] void throw_mismatch(const CardFile& file) {
  throw Damaged(fmt::format("{} does not match its checksum", file_name(file.card)));
}

void require_size(const fs::path& folder, const CardFile& file) {
  const fs::path path = folder / file_name(file.card);
  std::error_code error;
  if (std::cmp_equal(fs::file_size(path, error), file.checksum.bytes)) return;
  // Only a read tells a short file from one that the host withholds.
  const int64_t bytes = checksum_of_stored(path).bytes;
  if (bytes == file.checksum.bytes) return;
  throw Damaged(fmt::format("{} has {} bytes, and {} were written", file_name(file.card), bytes, file.checksum.bytes));
}

/// Other readers go by the index, so it must be sound. It has no checksum, so no value is read through it.
void require_sound_index(const fs::path& folder, const Manifest& manifest) {
  const auto index = nlohmann::json::parse(read_stored_text(folder / kIndexFile), nullptr, false);
  const auto listed = index.find("weight_map");
  const nlohmann::json weight_map = weight_map_of(manifest.files, manifest.slots);
  for (const auto& [name, file] : weight_map.items()) {
    if (listed != index.end() && listed->contains(name) && listed->at(name) == file) continue;
    throw Damaged(fmt::format("{} does not say where {} is", kIndexFile, printable(name)));
  }
}

/// Fills in one part of one of a file's shards: 0 is the weights, and the slots follow.
using ReadPart = std::function<void(std::size_t shard, std::size_t part, std::vector<float>& values)>;

std::vector<StateShard> collect_shards(const CardFile& file, const Names& slots, const std::vector<Need>& needs,
                                       const ReadPart& read) {
  std::vector<StateShard> shards;
  for (std::size_t index = 0; index < file.shards.size(); ++index) {
    if (needs[index] == Need::nothing) continue;
    const ShardEntry& entry = file.shards[index];
    StateShard& shard = shards.emplace_back(StateShard{entry.name, entry.rows, entry.cols, entry.region, entry.first});
    const std::size_t parts = needs[index] == Need::weights ? 1 : parts_of(entry, slots).size();
    for (std::size_t part = 0; part < parts; ++part) {
      std::vector<float>& values = part == 0 ? shard.weights : shard.slots.emplace_back();
      values.resize(entry.count);
      read(index, part, values);
    }
  }
  return shards;
}

/// The tensors fill the end of the file, in the manifest's order. So their checksums and the header's make the file's,
/// which proves where each one lies. Returns the offset of each shard.
std::vector<int64_t> locate_shards(const Descriptor& descriptor, const CardFile& file, const Names& slots) {
  Checksum tensors;
  std::vector<int64_t> offsets;
  for (const ShardEntry& entry : file.shards) {
    if (entry.crc32.size() != parts_of(entry, slots).size()) throw_mismatch(file);
    offsets.push_back(tensors.bytes);
    for (const std::uint32_t crc32 : entry.crc32) tensors = joined(tensors, {tensor_bytes(entry), crc32});
  }
  if (tensors.bytes > file.checksum.bytes) throw_mismatch(file);
  std::string header(file.checksum.bytes - tensors.bytes, '\0');
  if (!descriptor.read_at(0, header) || joined(checksum_of(header), tensors) != file.checksum) throw_mismatch(file);
  for (int64_t& offset : offsets) offset += std::ssize(header);
  return offsets;
}

std::vector<StateShard> read_tensor_by_tensor(const fs::path& path, const CardFile& file, const Names& slots,
                                              const std::vector<Need>& needs) {
  std::vector<StateShard> shards;
  read_stored(path, [&](const Descriptor& descriptor) {
    const std::vector<int64_t> offsets = locate_shards(descriptor, file, slots);
    shards = collect_shards(file, slots, needs, [&](std::size_t shard, std::size_t part, std::vector<float>& values) {
      const ShardEntry& entry = file.shards[shard];
      const std::span room(reinterpret_cast<char*>(values.data()), tensor_bytes(entry));
      const bool is_whole = descriptor.read_at(offsets[shard] + static_cast<int64_t>(part) * tensor_bytes(entry), room);
      if (!is_whole || crc32_of(values) != entry.crc32[part]) throw_mismatch(file);
    });
  });
  return shards;
}

/// For the checkpoints of 0.1.0, which have one checksum to a file.
std::vector<StateShard> read_whole_file(const fs::path& path, const CardFile& file, const Names& slots,
                                        const std::vector<Need>& needs) {
  // Not through the mapping, where an I/O error would be a SIGBUS.
  if (checksum_of_stored(path) != file.checksum) throw_mismatch(file);
  StoredTensors tensors;
  try {
    tensors = open_safetensors_file(path);
  } catch (const UnreadableFile&) {
    throw;
  } catch (const InputError& error) {
    throw Damaged(error.what());
  }
  return collect_shards(file, slots, needs, [&](std::size_t shard, std::size_t part, std::vector<float>& values) {
    const ShardEntry& entry = file.shards[shard];
    const std::string name = tensor_name(parts_of(entry, slots)[part], entry, file.card);
    const auto found = tensors.find(name);
    if (found == tensors.end() || !found->second.is_readable() || found->second.shape != std::vector{entry.count}) {
      throw Damaged(fmt::format("{} lacks {} of {} values", file_name(file.card), printable(name), entry.count));
    }
    found->second.read(0, 1, values);
  });
}

}  // namespace

std::vector<CardFile> write_card_files(const fs::path& folder, const ShardsByCard& cards, const Names& slots) {
  std::vector<CardFile> files;
  for (const auto& [card, shards] : cards) {
    if (shards.empty()) continue;
    CardFile& file = files.emplace_back(CardFile{card});
    std::vector<NamedTensor> tensors;
    for (const StateShard& shard : shards) {
      ShardEntry& entry =
          file.shards.emplace_back(ShardEntry{shard.name, shard.rows, shard.cols, shard.region, shard.first,
                                              std::ssize(shard.weights), !shard.slots.empty()});
      if (entry.has_moments && shard.slots.size() < slots.size()) entry.slots = static_cast<int>(shard.slots.size());
      tensors.push_back({tensor_name("weights", entry, card), {entry.count}, shard.weights});
      entry.crc32.push_back(crc32_of(shard.weights));
      for (std::size_t slot = 0; slot < shard.slots.size(); ++slot) {
        tensors.push_back({tensor_name(slots.at(slot), entry, card), {entry.count}, shard.slots[slot]});
        entry.crc32.push_back(crc32_of(shard.slots[slot]));
      }
    }
    file.checksum = write_safetensors(folder / file_name(card), tensors);
  }
  return files;
}

void write_index(const fs::path& folder, const std::vector<CardFile>& files, const Names& slots) {
  write_durably(folder / kIndexFile, nlohmann::json{{"weight_map", weight_map_of(files, slots)}}.dump() + "\n");
}

void require_sound_layout(const fs::path& folder, const Manifest& manifest) {
  for (const CardFile& file : manifest.files) require_size(folder, file);
  for (const CardFile& file : manifest.copies) require_size(folder / kCopiesFolder, file);
  require_whole_parameters(manifest);
  require_sound_index(folder, manifest);
}

std::vector<StateShard> read_shards(const fs::path& folder, const CardFile& file, const Names& slots,
                                    const NeedOfShard& need) {
  const std::vector<Need> needs = mapped(file.shards, need);
  if (std::ranges::count(needs, Need::nothing) == std::ssize(needs)) return {};
  const auto read = file.shards.front().crc32.empty() ? read_whole_file : read_tensor_by_tensor;
  return read(folder / file_name(file.card), file, slots, needs);
}

WholeState read_state(const fs::path& folder, const Manifest& manifest, const NeedOfShard& need) {
  WholeState state{.progress = manifest.progress};
  for (const CardFile& file : manifest.files) {
    for (const StateShard& shard : read_shards(folder, file, manifest.slots, need)) state.add(shard);
  }
  return state;
}

}  // namespace shardlab::checkpoint
