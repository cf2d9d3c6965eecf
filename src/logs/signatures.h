// The patterns of configs/logs/signatures/. docs/internals/extending.md describes the files.
#pragma once

#include <functional>
#include <map>

#include "io/document.h"

namespace shardlab::logs {

/// What a line that matches tells. Of the failures, which come first, a line is only the earliest that it matches.
enum class Role : std::uint8_t {
  fault,      ///< this rank failed, for a reason that the line gives
  link,       ///< a connection failed or was never made
  wait,       ///< this rank gave up waiting for another
  exit,       ///< a process was ended by a signal that says something
  stop,       ///< someone stopped the job
  echo,       ///< it follows from a failure elsewhere
  wrapper,    ///< a library's call failed, and another line has the reason
  exception,  ///< any other that Python prints
  harmless,   ///< the line is no failure, whatever else it matches
  frame,      ///< where a traceback was; the earliest signature that any of its frames matches says most
  syntax,     ///< the reader itself asks for it by name
  mark,       ///< its lines are kept, for a diagnosis to ask for by name
  setting,    ///< its `value` is the job's, and its name the scenario's key
  framework,  ///< the earliest that matches is the job's
  vendor,
};

constexpr bool is_failure(Role role) { return role <= Role::exception; }

struct Signature {
  std::string name;
  Role role = Role::mark;
  std::string cause;  ///< of a failure; of a frame, the phase
  std::string means;  ///< a sentence
  Names possible;     ///< other causes that give the same line
  std::size_t index = 0;
};

/// By role, and then in the order of their files.
const std::vector<Signature>& signatures();

/// Fills `matched` with the signatures that occur in the text, in that same order.
void match_signatures(std::string_view text, std::vector<const Signature*>& matched);

/// Calls `visit` with the named groups of each occurrence. A group that took no part is left out.
void for_each_capture(const Signature& signature, std::string_view text,
                      const std::function<void(std::map<std::string, std::string>)>& visit);

}  // namespace shardlab::logs
