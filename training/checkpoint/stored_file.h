// Reads a file of a checkpoint, and tells damage from a host that withholds the file.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "io/durable_file.h"

namespace shardlab::checkpoint {

/// The checkpoint is not what was written, so an earlier one should be tried.
class Damaged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws Damaged if the file is missing. Throws UnreadableFile if it is withheld, for want of permission or by an I/O
/// error: the checkpoint may well be sound, so that is no reason to fall back on an earlier one.
void read_stored(const std::filesystem::path& file, const std::function<void(const Descriptor&)>& read);

std::string read_stored_text(const std::filesystem::path& file);

Checksum checksum_of_stored(const std::filesystem::path& file);

}  // namespace shardlab::checkpoint
