#include "io/file_overlay.h"

#include <optional>

#include "io/text_file.h"

namespace shardlab::import {
namespace {

thread_local std::optional<std::pair<std::filesystem::path, std::string>> current;

}  // namespace

FileOverlay::FileOverlay(const std::filesystem::path& file, std::string_view text) {
  current.emplace(file, decode_text(text));
}

FileOverlay::~FileOverlay() { current.reset(); }

bool has_overlay(const std::filesystem::path& file) { return current && current->first == file; }

std::string read_job_text(const std::filesystem::path& file) {
  return has_overlay(file) ? current->second : read_text(file);
}

}  // namespace shardlab::import
