// Values are pushed onto the end of a payload and popped from there, so that its other bytes never move.
#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "collectives/transport/transport.h"
#include "core/errors.h"

namespace shardlab {

inline void push_bytes(Payload& payload, const void* source, std::size_t bytes) {
  payload.resize(payload.size() + bytes);
  if (bytes > 0) std::memcpy(payload.data() + payload.size() - bytes, source, bytes);
}

inline void pop_bytes(Payload& payload, void* target, std::size_t bytes) {
  ensure(payload.size() >= bytes, "a message ends {} bytes early", bytes - payload.size());
  if (bytes > 0) std::memcpy(target, payload.data() + payload.size() - bytes, bytes);
  payload.resize(payload.size() - bytes);
}

template <typename Value>
void push_value(Payload& payload, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  push_bytes(payload, &value, sizeof(value));
}

template <typename Value>
Value pop_value(Payload& payload) {
  static_assert(std::is_trivially_copyable_v<Value>);
  Value value{};
  pop_bytes(payload, &value, sizeof(value));
  return value;
}

inline void push_text(Payload& payload, const std::string& text) {
  push_bytes(payload, text.data(), text.size());
  push_value(payload, text.size());
}

inline std::string pop_text(Payload& payload) {
  std::string text(pop_value<std::size_t>(payload), '\0');
  pop_bytes(payload, text.data(), text.size());
  return text;
}

}  // namespace shardlab
