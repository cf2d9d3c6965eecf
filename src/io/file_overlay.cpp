#include "io/file_overlay.h"

#include <optional>

#include "io/text_file.h"

namespace shardlab::import {
namespace {

thread_local std::map<std::filesystem::path, std::string> texts;

}  // namespace

FileOverlay::FileOverlay(const std::map<std::string, std::string>& by_file) {
  for (const auto& [file, text] : by_file) texts[file] = decode_text(text);
}

FileOverlay::~FileOverlay() { texts.clear(); }

bool has_overlay(const std::filesystem::path& file) { return texts.contains(file); }

std::string read_job_text(const std::filesystem::path& file) {
  return has_overlay(file) ? texts.at(file) : read_text(file);
}

}  // namespace shardlab::import
