// The rules that every program keeps. Each function throws std::logic_error, naming the op that breaks one.
#pragma once

#include <span>

#include "program/program.h"

namespace shardlab {

/// Each op has a module, and the operands, attributes and shapes that the op table gives its kind.
void verify_ops(const Program& program, std::span<const Op> ops);

/// So has every op of every block. Each stage allocates a tensor before it uses it and frees it once, each receive
/// meets its send, and the stages that share a collective call it in the same order.
void verify(const Program& program);

}  // namespace shardlab
