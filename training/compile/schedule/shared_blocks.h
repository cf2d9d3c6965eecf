#pragma once

#include "training/compile/draft.h"

namespace shardlab {

/// The routines that move the hidden state and its gradient between stages, by [is the gradient].
struct Messages {
  std::array<int, 2> send{};
  std::array<int, 2> receive{};
};

/// The blocks and routines that every stage uses alike.
struct Shared {
  Messages messages;
  int set_up = -1;
  int load = -1;
  int open_backward = -1;
  int close_backward = -1;
};

Shared add_shared(Draft& draft);

}  // namespace shardlab
