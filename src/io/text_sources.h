// The TextSource objects that exist on this thread.
#pragma once

#include <filesystem>
#include <vector>

#include "shardlab/text_source.h"

namespace shardlab {

/// Oldest first.
const std::vector<const TextSource*>& text_sources();

/// The newest of that name, or null.
const TextSource* find_text_source(const std::filesystem::path& file);

}  // namespace shardlab
