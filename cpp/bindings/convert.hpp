// From NumPy arrays and the tuples of `_kernels/arrays.py` to views, and from vectors back to arrays.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "core/arrays.hpp"
#include "core/team.hpp"
#include "kernels/update.hpp"

namespace prl::bindings {

namespace py = pybind11;

template <class T>
bool holds(py::handle array) {
  return py::isinstance<py::array_t<T, py::array::c_style>>(array);
}

// Never converts, so the view lives as long as the caller's argument.
template <class T>
View<T> view(py::handle object) {
  if (!holds<T>(object)) throw py::type_error("a kernel was given an array of the wrong type or layout");
  auto array = py::reinterpret_borrow<py::array>(object);
  // Arrays that Dask has sent between processes may start at any byte. The copy lasts as long as the call.
  if (reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) != 0) {
    array = py::array(array.attr("copy")());
    py::detail::loader_life_support::add_patient(array);
  }
  return {static_cast<const T*>(array.data()), static_cast<std::size_t>(array.size())};
}

template <class T>
View<T> view_if_any(py::handle object) {
  return object.is_none() ? View<T>() : view<T>(object);
}

// Hands the memory to NumPy without copying.
template <class Owner, class T>
py::array_t<T> give(std::unique_ptr<Owner> owner, std::span<T> items) {
  const py::capsule keeper(owner.get(), [](void* memory) { delete static_cast<Owner*>(memory); });
  owner.release();
  return py::array_t<T>(length(items), items.data(), keeper);
}

template <class T>
py::array_t<T> give(Vector<T>& items) {
  auto owner = std::make_unique<Vector<T>>(std::move(items));
  const std::span<T> all(*owner);
  return give(std::move(owner), all);
}

inline py::array_t<double> give(Values& values) {
  auto owner = std::make_unique<Values>(std::move(values));
  const std::span<double> states = owner->states();
  return give(std::move(owner), states);
}

inline py::array give_matrix(Vector<double>& entries, Count rows, Count columns) {
  return give(entries).reshape({rows, columns});
}

inline py::array give_flags(Mask& mask) { return give(mask).view("bool"); }

inline Steps steps_of(const py::tuple& steps) {
  Actions actions;
  if (holds<Index>(steps[2])) {
    actions.wide = view<Index>(steps[2]).data();
  } else if (!steps[2].is_none()) {
    actions.narrow = view<std::uint8_t>(steps[2]).data();
  }
  return {view<Count>(steps[0]),  view<Index>(steps[1]),         actions,
          view<double>(steps[3]), view<Index>(steps[4]),         steps[5].cast<Index>(),
          steps[6].cast<Index>(), view_if_any<double>(steps[7]), view_if_any<double>(steps[8])};
}

inline Table table_of(const py::tuple& table) {
  return {view<Index>(table[0]), view<Index>(table[1]),  view<Index>(table[2]),
          view<Index>(table[3]), view<double>(table[4]), view<double>(table[5])};
}

inline Choices choices_of(const py::tuple& choices) {
  return {view<Index>(choices[0]), view<Index>(choices[1]), view<double>(choices[2])};
}

inline StepSize step_size_of(const py::tuple& alpha) {
  return {alpha[0].cast<double>(), alpha[1].cast<double>(), view<double>(alpha[2])};
}

// Runs `work(team)` without the GIL, answering Ctrl-C.
template <class Work>
auto released(int threads, const Work& work) {
  const py::gil_scoped_release release;
  Team team(threads, [] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  return work(team);
}

void register_building(py::module_& module);
void register_counting(py::module_& module);
void register_horizon(py::module_& module);
void register_influence(py::module_& module);
void register_learning(py::module_& module);
void register_sampling(py::module_& module);
void register_solving(py::module_& module);

}  // namespace prl::bindings
