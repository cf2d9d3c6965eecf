#include "app/python/signals.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

namespace shardlab::python {

void Callbacks::call(const std::function<void()>& body) {
  if (has_raised()) return;
  const nb::gil_scoped_acquire gil;
  try {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    body();
  } catch (const nb::python_error&) {
    raised_ = std::current_exception();
  }
}

bool Callbacks::report(const Progress& progress) {
  call([&] { on_progress_(progress.stage, progress.done, progress.total); });
  return !has_raised();
}

Answer Callbacks::run_released(const std::function<Answer()>& work) {
  Answer answer;
  try {
    const nb::gil_scoped_release released;
    answer = work();
  } catch (...) {
    call([] {});  // the error may be only that Ctrl-C interrupted a read
    if (!has_raised()) throw;
  }
  if (has_raised()) std::rethrow_exception(raised_);
  return answer;
}

Answer run_watched(nb::handle on_progress, const std::function<Answer()>& work) {
  Callbacks callbacks(on_progress);
  const ProgressWatch watch([&](const Progress& progress) { return callbacks.report(progress); });
  return callbacks.run_released(work);
}

}  // namespace shardlab::python
