#include "bindings/convert.hpp"
#include "core/dispatch.hpp"

PYBIND11_MODULE(_native, module) {
  using namespace prl::bindings;
  module.doc() = "The compiled kernels. They trust their input; so call them through the public functions.";
  py::register_exception_translator([](std::exception_ptr failure) {
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const prl::ShortSchedule& error) {
      py::set_error(py::module_::import("passiverl_fast._kernels.arrays").attr("ShortSchedule"), error.what());
    } catch (const std::bad_alloc&) {
      py::set_error(PyExc_MemoryError, "there is not enough memory for this call");
    }
  });
  module.def("limit_vectors", [](int level) {
    prl::vector_limit = static_cast<prl::Vectors>(level);
    return static_cast<int>(prl::widest_vectors());
  });
  register_building(module);
  register_counting(module);
  register_horizon(module);
  register_influence(module);
  register_learning(module);
  register_sampling(module);
  register_solving(module);
}
