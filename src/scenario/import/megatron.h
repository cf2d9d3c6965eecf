// The options of Megatron-LM and MindSpeed-LLM, as claims. Defaults are those of megatron/training/arguments.py.
#pragma once

#include "scenario/import/claims.h"
#include "scenario/import/flags.h"
#include "scenario/import/shell_reader.h"

namespace shardlab::import {

enum class Dialect { megatron, legacy, mindspeed };

struct MegatronJob {
  Flags flags;
  Dialect dialect = Dialect::megatron;
  Claims claims;
  Names unmodelled;

  /// Claims the option's value, or else the framework's default if it has one.
  void take(const std::string& key, std::initializer_list<std::string_view> names, const std::string& if_absent = "");
  /// Claims what the presence or absence of the option means.
  template <typename T>
  void imply(const std::string& key, std::string_view name, const T& value, bool is_written) {
    claims.add(key, flags.place(name), value, is_written ? Basis::written : Basis::by_default);
  }
};

void read_megatron_model(MegatronJob& job);
void read_megatron_plan(MegatronJob& job);
void read_megatron_training(MegatronJob& job);
/// Sorts the options that those three left unread. A log lists every option, so its unfamiliar ones are passed over.
void read_megatron_rest(MegatronJob& job, bool lists_unfamiliar);

/// Whether the command gives Megatron's options to a program.
bool is_megatron(const ShellCommand& command);
Claims read_megatron_command(const ShellCommand& command, std::string_view script);

/// Whether the text holds the table of arguments that Megatron prints first.
bool is_megatron_log(std::string_view text);
Claims read_megatron_log(std::string_view text, const std::string& origin);

/// What the two have in common.
Claims read_megatron(MegatronJob job, bool is_log);

}  // namespace shardlab::import
