// The keys that place work on cards and are more than one number or name.
#pragma once

#include "scenario/keys.h"

namespace shardlab::fields {

Field stage_layers();
Field offload();
Field order();
Field algorithm();

}  // namespace shardlab::fields
