#include "app/cli/support/command.h"
#include "app/cli/support/console.h"
#include "app/report/json/json.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

ExitStatus execute_export(const Arguments& arguments, Processes& /*processes*/) {
  if (arguments.operands.size() != 2)
    refuse("export takes two directories: a run's checkpoint.dir, and where to write");
  const std::string& out = arguments.operands[1];
  ExportedModel model = export_checkpoint(arguments.operands[0], out);
  if (model.is_miniature) {
    model.notes.push_back(
        fmt::format("these are the weights of the miniature that was trained, not of {}", printable(model.model)));
  }
  print_warnings(model.notes);
  print(arguments.has("json") ? report::export_json(model, out) : report::export_text(model, out));
  return ExitStatus::answered;
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "Write a checkpoint's weights as a folder that transformers loads",
          .operand = "CHECKPOINT_DIR OUT...",
          .operand_help =
              "CHECKPOINT_DIR is a run's checkpoint.dir, whose newest sound checkpoint is taken, or one step in it.\n"
              "OUT gets config.json and model.safetensors, and must not hold a model already.",
          .examples = {"shardlab export ckpt trained", "shardlab export ckpt/step-00000040 earlier"},
          .execute = execute_export};
}

}  // namespace shardlab::cli
