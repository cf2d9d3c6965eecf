// The narrow formats of a Trainer job: quantised frozen weights, and fp8 GEMMs.
#include "frameworks/trainer/import.h"

namespace shardlab::frameworks {
namespace {

/// The option that asks for quantised weights, with their bits as its value.
std::optional<Value> asked_bits(TrainerJob& job) {
  for (const auto& [name, bits] : {std::pair{"quantization_bit", ""},
                                   {"quant_bits", ""},
                                   {"bits", ""},
                                   {"load_in_4bit", "4"},
                                   {"load_in_8bit", "8"},
                                   {"q_lora", "4"}}) {
    const Value* option = job.known({name});
    if (option == nullptr || is_off(*option) || option->scalar == "16") continue;
    return *bits == 0 ? *option : Claims::with_text(*option, bits);
  }
  return std::nullopt;
}

void read_quantization(TrainerJob& job, Method method) {
  const std::optional<Value> bits = asked_bits(job);
  if (!bits) return;
  const Value* named = job.known({"quantization_method", "quant_method"});
  const std::string library = named != nullptr ? named->text() : bits->key == "q_lora" ? "gptq" : "bnb";
  const bool is_int8 = bits->scalar == "8" && is_listed("bnb bitsandbytes eetq gptq", library);
  if (!is_int8 && !(bits->scalar == "4" && is_listed("bnb bitsandbytes gptq awq", library))) {
    return job.claims.leave_out(
        *bits, Difference::other_job,
        fmt::format("quantises the weights to {} bits with {}", bits->shown(), printable(library)));
  }
  if (method != Method::lora)
    return job.claims.leave_out(*bits, Difference::other_job, "quantises weights that would then have to train");
  // A program of the user's own calls peft's prepare_model_for_kbit_training, as its guide tells it to.
  if (job.tool == Tool::trainer) job.claims.add("profile.memory.upcasts_unquantized", *bits, true, Basis::by_default);
  if (is_int8 || !is_listed("bnb bitsandbytes", library))
    return job.claims.add("train.lora.quantize", *bits, is_int8 ? "int8" : "int4");
  const Value* type = job.known({"quantization_type", "bnb_4bit_quant_type", "quant_type"});
  job.claims.add("train.lora.quantize", type == nullptr ? Claims::with_text(*bits, "nf4") : *type);
  const Spellings nesting = {"double_quantization", "bnb_4bit_use_double_quant", "use_bnb_nested_quant",
                             "double_quant"};
  job.imply("train.lora.double_quantize", nesting, job.flag(nesting, job.tool != Tool::trl) ? "true" : "false");
}

/// The recipes are those of LLaMA-Factory's train/fp8_utils.py.
void read_fp8(TrainerJob& job) {
  if (!job.flag({"fp8"})) return;
  job.imply("precision.gemm", {"fp8"}, "fp8");
  // Both of its back ends need a card of NVIDIA's that has fp8.
  job.claims.add("cluster.card", job.place_of({"fp8"}), "h100-80g", Basis::by_default);
  const Value* backend = job.known({"fp8_backend"});
  const bool is_delayed = backend != nullptr && backend->text() == "te";
  job.imply("precision.fp8_scaling", {"fp8_backend"}, is_delayed ? "delayed" : "tensor");
  job.imply("precision.fp8_format", {"fp8_backend"}, is_delayed ? "hybrid" : "e4m3");
  if (!is_delayed)
    job.claims.leave_out(job.place_of({"fp8"}), Difference::other_values,
                         "has torchao scale each row, and not each tensor");
  if (const Spellings gathers = {"fp8_enable_fsdp_float8_all_gather"}; job.flag(gathers))
    job.claims.leave_out(job.place_of(gathers), Difference::faster, "gathers the weights in fp8");
}

}  // namespace

void read_narrow_formats(TrainerJob& job, Method method) {
  read_quantization(job, method);
  read_fp8(job);
}

}  // namespace shardlab::frameworks
