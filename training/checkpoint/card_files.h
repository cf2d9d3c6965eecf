// The tensors of a checkpoint: a safetensors file for each card that owns state, and their index.
#pragma once

#include "training/checkpoint/manifest.h"

namespace shardlab::checkpoint {

std::vector<CardFile> write_card_files(const std::filesystem::path& folder, const Snapshot& snapshot,
                                       const Names& slots);

/// Of all processes' files.
void write_index(const std::filesystem::path& folder, const std::vector<CardFile>& files, const Names& slots);

/// Checks every byte. Throws Damaged or UnreadableFile.
WholeState read_card_files(const std::filesystem::path& folder, const Manifest& manifest);

}  // namespace shardlab::checkpoint
