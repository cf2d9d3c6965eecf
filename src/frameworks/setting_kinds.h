// Tables that sort the settings which no key stands for: harmless, or left out with the direction of the error.
#pragma once

#include <span>

#include "frameworks/claims.h"

namespace shardlab::import {

struct SettingKind {
  /// Patterns as the shell has them, between spaces. One that is off asks for nothing; `name=value` gives another value
  /// at which it does so.
  const char* names;
  Difference difference;
  const char* does;
};

/// Whether one of the patterns, which stand between spaces, matches the name.
bool is_listed(std::string_view patterns, const std::string& name);
/// Empty, null, false or 0.
bool is_off(const Value& setting);

/// Records the setting as the first row that has its key says. False if no row has it.
bool leave_out_as_listed(std::span<const SettingKind> kinds, const Value& setting, Claims& claims);
/// For a setting that is in no table, which therefore cannot be known to be harmless.
void leave_out_unfamiliar(const Value& setting, const Names& familiar, Claims& claims);

}  // namespace shardlab::import
