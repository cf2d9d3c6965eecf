#pragma once

#include "core/shipped.h"
#include "io/document.h"

namespace shardlab {

/// Parsed once in a process, since a sweep or a notebook loads the same card and profile for every job.
const Value& shipped_document(const ShippedFile& file);

}  // namespace shardlab
