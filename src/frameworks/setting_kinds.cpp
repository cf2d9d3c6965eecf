#include "frameworks/setting_kinds.h"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "frameworks/shell/words.h"

namespace shardlab::import {
namespace {

/// The entry, with its `=value` if it has one.
std::optional<std::string> entry_for(std::string_view patterns, const std::string& name) {
  for (const std::string& entry : split_at_spaces(std::string(patterns))) {
    if (fnmatch(entry.substr(0, entry.find('=')).c_str(), name.c_str(), 0) == 0) return entry;
  }
  return std::nullopt;
}

bool is_one_of(const Value& setting, const Names& words) {
  return setting.children.empty() && std::ranges::count(words, boost::to_lower_copy(setting.scalar)) > 0;
}

}  // namespace

bool is_listed(std::string_view patterns, const std::string& name) { return entry_for(patterns, name).has_value(); }

bool is_off(const Value& setting) { return is_one_of(setting, {"", "false", "no", "off", "0", "0.0", "none", "null"}); }

bool leave_out_as_listed(std::span<const SettingKind> kinds, const Value& setting, Claims& claims) {
  for (const SettingKind& kind : kinds) {
    const std::optional<std::string> entry = entry_for(kind.names, setting.key);
    if (!entry) continue;
    const std::size_t equals = entry->find('=');
    const std::string usual = equals == std::string::npos ? "" : entry->substr(equals + 1);
    const bool is_idle =
        usual.empty() ? is_off(setting) : is_one_of(setting, {usual, usual + ".0", "", "none", "null"});
    if (!is_idle) claims.leave_out(setting, kind.difference, kind.does);
    return true;
  }
  return false;
}

void leave_out_unfamiliar(const Value& setting, const Names& familiar, Claims& claims) {
  const std::string hint = boost::trim_copy(did_you_mean(setting.key, familiar));
  claims.leave_out(setting, Difference::other_job,
                   fmt::format("is unfamiliar{}, and could change anything", hint.empty() ? "" : " (" + hint + ")"));
}

}  // namespace shardlab::import
