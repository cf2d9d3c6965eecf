// Recognises the files of trainers that are not read, so that each is refused by its name and not as a faulty scenario.
#pragma once

#include "io/document.h"

namespace shardlab::frameworks {

void refuse_toml(std::string_view text, const std::string& origin);
void refuse_unread_script(std::string_view text, const std::string& origin);
void refuse_unread_document(const Value& document);

}  // namespace shardlab::frameworks
