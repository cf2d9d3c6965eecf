// A program as text, for people and for the tests of passes. docs/internals/architecture.md explains the notation.
#pragma once

#include <span>

#include "program/program.h"

namespace shardlab {

/// A line for each op.
std::string print(const Program& program, std::span<const Op> ops);

/// The routines that the stages run, and each stage's actions.
std::string print_schedule(const Program& program);

}  // namespace shardlab
