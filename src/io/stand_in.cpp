#include "io/stand_in.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <optional>

#include "io/text_file.h"

namespace shardlab::import {
namespace {

thread_local std::optional<std::pair<std::filesystem::path, std::string>> current;

}  // namespace

StandIn::StandIn(const std::filesystem::path& file, std::string text) {
  if (text.find('\0') == std::string::npos) {
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    boost::replace_all(text, "\r\n", "\n");
    std::ranges::replace(text, '\r', '\n');
  }
  current.emplace(file, std::move(text));
}

StandIn::~StandIn() { current.reset(); }

bool has_stand_in(const std::filesystem::path& file) { return current && current->first == file; }

std::string read_job_text(const std::filesystem::path& file) {
  return has_stand_in(file) ? current->second : read_text(file);
}

}  // namespace shardlab::import
