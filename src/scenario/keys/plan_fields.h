#pragma once

#include "scenario/keys/keys.h"

namespace shardlab::fields {

/// A list's items, or the words of "a,b", which is how a list is typed after a flag.
std::vector<Value> items_of(const Value& value, const char* separators = ", ");

}  // namespace shardlab::fields
