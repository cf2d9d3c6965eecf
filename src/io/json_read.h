// Typed values from a JSON file. nlohmann alone casts any number to an integer, which drops a fraction or high bits.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <type_traits>
#include <utility>

namespace shardlab {

template <typename T>
concept WholeNumber = std::integral<T> && !std::same_as<T, bool>;

/// A vector, a deque or a set of them.
template <typename T>
concept WholeNumbers = WholeNumber<typename T::value_type> && !requires { typename T::traits_type; } &&
                       requires(T items) { items.insert(items.end(), 0); };

/// Throws a json::exception for a value that `value` cannot hold exactly.
template <typename T>
void read_into(const nlohmann::json& stored, T& value) {
  if constexpr (WholeNumber<T>) {
    const bool fits = stored.is_number_unsigned()
                          ? std::in_range<T>(stored.get<std::uint64_t>())
                          : stored.is_number_integer() && std::in_range<T>(stored.get<std::int64_t>());
    if (!fits) throw nlohmann::json::type_error::create(302, "expected a whole number within its range", &stored);
    value = stored.get<T>();
  } else if constexpr (WholeNumbers<T>) {
    value.clear();
    for (const nlohmann::json& item : stored.get_ref<const nlohmann::json::array_t&>()) {
      typename T::value_type number = 0;
      read_into(item, number);
      value.insert(value.end(), number);
    }
  } else {
    stored.get_to(value);
  }
}

/// Such a map is stored as a list of pairs.
template <WholeNumber Key, typename T>
void read_into(const nlohmann::json& stored, std::map<Key, T>& map) {
  map.clear();
  for (const nlohmann::json& pair : stored.get_ref<const nlohmann::json::array_t&>()) {
    Key key = 0;
    read_into(pair.at(0), key);
    read_into(pair.at(1), map[key]);
  }
}

template <typename T>
void read_into(const nlohmann::json& stored, std::optional<T>& value) {
  value.reset();
  if (!stored.is_null()) read_into(stored, value.emplace());
}

template <typename T>
T read_as(const nlohmann::json& stored) {
  T value{};
  read_into(stored, value);
  return value;
}

}  // namespace shardlab

#define SHARDLAB_READ_MEMBER(member) ::shardlab::read_into(nlohmann_json_j.at(#member), nlohmann_json_t.member);

/// As NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE, with each member read by read_into().
#define SHARDLAB_JSON_MEMBERS(Type, ...)                                                                      \
  inline void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) {                         \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))                                  \
  }                                                                                                           \
  inline void from_json(const nlohmann::json& nlohmann_json_j, std::type_identity_t<Type>& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SHARDLAB_READ_MEMBER, __VA_ARGS__))                              \
  }
