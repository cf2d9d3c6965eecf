// Lets an emitted text be imported as if it had been saved, so that the paths in it start where they will.
#pragma once

#include <filesystem>
#include <string>

namespace shardlab::import {

/// While it lives, this thread's importer takes `text` for the job or config in `file`, which need not exist.
class StandIn {
 public:
  StandIn(const std::filesystem::path& file, std::string_view text);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();
};

bool has_stand_in(const std::filesystem::path& file);
/// The stand-in's text, or else the file's, as read_text gives it.
std::string read_job_text(const std::filesystem::path& file);

}  // namespace shardlab::import
