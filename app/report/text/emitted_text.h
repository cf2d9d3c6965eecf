#pragma once

#include "frameworks/emit.h"

namespace shardlab::report {

/// What goes beside an emitted file: the lines in which it differs from the user's own, and its notes.
std::string emitted_text(const Emitted& emitted);

/// Those lines alone, each hunk under its line number. Empty for a new file, or for one that is unchanged.
std::string difference_text(const Emitted& emitted);

}  // namespace shardlab::report
