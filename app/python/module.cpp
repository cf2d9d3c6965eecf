// shardlab._core: the C++ API for the Python package, which gives the results their types.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "app/python/signals.h"
#include "app/python/training.h"
#include "app/report/html/comparison_page.h"
#include "app/report/html/pages.h"
#include "app/report/html/sweep_page.h"
#include "app/report/json/diagnosis_json.h"
#include "app/report/json/json_parts.h"
#include "app/report/json/sweep_json.h"
#include "app/report/text/diagnosis_text.h"
#include "core/errors.h"
#include "shardlab/diagnose.h"
#include "training/run/compiled_job.h"

/// As os.fsencode and os.fsdecode convert, where nanobind's own caster refuses what is not UTF-8.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded = steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

namespace shardlab::python {
namespace {

using report::Verbosity;

Answer estimate_job(const Inputs& inputs, int64_t tokens) {
  const Job job = Job::load(inputs.sources, inputs.overrides);
  const Estimate estimate = job.estimate();
  return {report::estimate_json(job.scenario(), estimate, tokens),
          [=](Verbosity verbosity) { return report::estimate_text(job.scenario(), estimate, tokens, verbosity); },
          [=] { return report::estimate_page(job.scenario(), estimate, picture_step(job.scenario())); }};
}

Answer plan(const Inputs& inputs, PlanRequest request) {
  request.sources = inputs.sources;
  request.overrides = inputs.overrides;
  const auto result = std::make_shared<const PlanResult>(plan_job(request));
  return {report::plan_json(*result), [=](Verbosity verbosity) { return report::plan_text(*result, verbosity); },
          [=] { return report::plan_page(*result, picture_step(result->best().job.scenario())); }};
}

Answer sweep_job(const Inputs& inputs, const std::vector<std::pair<std::string, Names>>& keys,
                 const std::optional<SearchOptions>& search, int threads, int64_t tokens) {
  SweepRequest request{inputs.sources, inputs.overrides, {}, search, threads};
  for (const auto& [key, values] : keys) request.keys.push_back({key, values});
  const auto swept = std::make_shared<const report::SweepReport>(request, tokens);
  return {report::sweep_json(*swept), [=](Verbosity /*verbosity*/) { return report::sweep_text(*swept); },
          [=] { return report::sweep_page(*swept); }, [=] { return report::sweep_csv(*swept); }};
}

Answer diagnose_logs(const Inputs& inputs) {
  const Diagnosis diagnosis = diagnose(inputs.sources, inputs.overrides);
  return {report::diagnosis_json(diagnosis),
          [=](Verbosity /*verbosity*/) { return report::diagnosis_text(diagnosis); }};
}

Answer compare_logs(const Inputs& /*texts*/, const LoggedRun& a, const LoggedRun& b) {
  const auto found = std::make_shared<const Comparison>(compare(a, b));
  return {report::comparison_json(*found), [=](Verbosity /*verbosity*/) { return report::comparison_text(*found); },
          [=] { return report::comparison_page(*found); }};
}

/// The JSON is the scenario, as `import --json` prints it, with what the command says on standard error beside it.
Answer import_files(const Inputs& inputs, const std::optional<std::string>& format) {
  const JobFile file =
      format ? emit_job(inputs.sources, inputs.overrides, *format) : import_job(inputs.sources, inputs.overrides);
  Json json = {{"scenario", Json::parse(import_job(inputs.sources, inputs.overrides, ScenarioSyntax::json).text)},
               {"notes", file.notes},
               {"unmodelled", file.unmodelled},
               {"original_file", or_null(file.original_file)},
               {"difference", file.difference},
               {"launch_notes", file.launch_notes},
               {"other_files", Json::object()}};
  for (const NamedFileEdit& other : file.other_files) json["other_files"][other.file] = other.text;
  return {report::json_text(json), [text = file.text](Verbosity /*verbosity*/) { return text; }};
}

/// Makes `work` a function that takes a progress callback first, and runs without the GIL.
template <typename... Arguments>
auto watched(Answer (*work)(const Inputs&, Arguments...)) {
  return [work](nb::handle on_progress, const Inputs& inputs, Arguments... arguments) {
    return run_watched(on_progress, [&] {
      const auto texts = inputs.open_texts();
      return work(inputs, arguments...);
    });
  };
}

void raise_input_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    const InputPlace place = place_of(error);
    const auto given = [](const auto& part, bool is_known) { return is_known ? nb::cast(part) : nb::none(); };
    const nb::object type = nb::module_::import_("shardlab.errors").attr("InputError");
    const nb::object raised = type(std::string(error.what()), given(place.file, !place.file.empty()),
                                   given(place.line, place.line > 0), given(place.key, !place.key.empty()));
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

std::optional<std::string> made_by(const std::function<std::string()>& make) {
  const nb::gil_scoped_release released;
  return make ? std::optional(make()) : std::nullopt;
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // a result that a thread still holds at exit is no fault
  nb::register_exception_translator(raise_input_error);
  module.attr("version") = SHARDLAB_VERSION;

  nb::class_<Inputs>(module, "Inputs").def(nb::init<Names, Names, std::map<std::string, std::string>>());
  nb::class_<LoggedRun>(module, "LoggedRun").def(nb::init<Names, Names>());
  nb::class_<SearchOptions>(module, "SearchOptions").def(nb::init<Names, Names, double, int>());
  nb::class_<PlanRequest>(module, "PlanRequest")
      .def(nb::init<>())
      .def_rw("search", &PlanRequest::search)
      .def_rw("fewest_cards", &PlanRequest::fewest_cards)
      .def_rw("compare", &PlanRequest::compare)
      .def_rw("sweep", &PlanRequest::sweep)
      .def_rw("plans_each", &PlanRequest::plans_each)
      .def_rw("from_card", &PlanRequest::from)
      .def_rw("emit", &PlanRequest::emit);
  nb::class_<Answer>(module, "Answer")
      .def_ro("json", &Answer::json)
      .def("text", [](const Answer& answer,
                      bool verbose) { return answer.text(verbose ? Verbosity::verbose : Verbosity::brief); })
      .def("page", [](const Answer& answer) { return made_by(answer.page); })
      .def("csv", [](const Answer& answer) { return made_by(answer.csv); });

  module.def("estimate", watched(estimate_job));
  module.def("plan", watched(plan));
  module.def("sweep", watched(sweep_job), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("diagnose", watched(diagnose_logs));
  module.def("compare", watched(compare_logs));
  module.def("import_job", watched(import_files), nb::arg(), nb::arg(), nb::arg().none());
  module.def("run", run_job);
  module.def("job_options", job_options);
  module.def("end_processes", end_processes);
}

}  // namespace
}  // namespace shardlab::python

NB_MODULE(_core, module) { shardlab::python::define(module); }
