// The tensors of a checkpoint: a safetensors file for each card that owns state, and their index.
#pragma once

#include "training/checkpoint/manifest.h"

namespace shardlab::checkpoint {

/// Within a checkpoint, it holds the files of `Manifest::copies`.
inline constexpr const char* kCopiesFolder = "copies";

/// How much of a shard to read.
enum class Need : std::uint8_t { nothing, weights, everything };
using NeedOfShard = std::function<Need(const ShardEntry&)>;

inline Need needs_everything(const ShardEntry& /*entry*/) { return Need::everything; }

std::vector<CardFile> write_card_files(const std::filesystem::path& folder, const ShardsByCard& cards,
                                       const Names& slots);

/// Of all processes' files.
void write_index(const std::filesystem::path& folder, const std::vector<CardFile>& files, const Names& slots);

// Each of these throws Damaged or UnreadableFile.

/// Checks all that takes no tensor's values: each file's size, that the shards make whole parameters, and the index.
void require_sound_layout(const std::filesystem::path& folder, const Manifest& manifest);

/// Once the layout has been found sound. Every byte that it reads is held to a checksum, and it opens no file of which
/// nothing is needed.
std::vector<StateShard> read_shards(const std::filesystem::path& folder, const CardFile& file, const Names& slots,
                                    const NeedOfShard& need);

/// What is needed of all the files, likewise.
WholeState read_state(const std::filesystem::path& folder, const Manifest& manifest, const NeedOfShard& need);

}  // namespace shardlab::checkpoint
