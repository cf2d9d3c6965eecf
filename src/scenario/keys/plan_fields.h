// The keys that place work on cards and are more than one number or name.
#pragma once

#include "scenario/keys/keys.h"

namespace shardlab::fields {

/// A list's items, or the words of "a,b", which is how a list is typed after a flag.
std::vector<Value> items_of(const Value& value, const char* separators = ", ");

Field stage_layers();
Field offload();
Field order();
Field algorithm();

}  // namespace shardlab::fields
