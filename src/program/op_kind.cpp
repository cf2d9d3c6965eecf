#include "program/op_kind.h"

#include <algorithm>

namespace shardlab {

Signature signature_of(OpKind kind) {
  Signature signature;
  std::size_t list = 0;
  for (std::string_view rest = info_of(kind).operands; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
    const auto has = [&](char mark) { return word.find(mark) != std::string_view::npos; };
    if (word == "->" || word == "|") {
      list = word == "->" ? 1 : 2;
    } else {
      signature[list].push_back({word.substr(0, word.find_first_of("?*:")),
                                 has(':') ? word.substr(word.find(':') + 1) : "", has('?'), has('*')});
    }
  }
  return signature;
}

}  // namespace shardlab
