// Decides what a new tensor holds before an op writes it, so that a result which depends on that shows every time.
#pragma once

namespace shardlab::campaign {

/// A NaN in every floating dtype.
inline constexpr unsigned char kNanBytes = 0xFF;

/// For every array that the program allocates from now on.
void fill_fresh_memory_with(unsigned char byte);

}  // namespace shardlab::campaign
