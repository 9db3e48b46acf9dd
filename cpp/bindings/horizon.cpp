#include "kernels/horizon.hpp"

#include "bindings/convert.hpp"

namespace prl::bindings {

void register_horizon(py::module_& module) {
  module.def(
      "horizon_returns", [](const py::tuple& log, double horizon, double gamma, const py::array& factors, int threads) {
        const Steps steps = steps_of(log);
        const auto at_horizon = view<double>(factors);
        HorizonReturns found =
            released(threads, [&](Team& team) { return horizon_returns(steps, horizon, gamma, at_horizon, team); });
        return py::make_tuple(give(found.reward), give(found.watched));
      });
  module.def("solve_renewal", [](const py::tuple& given, int threads) {
    const RenewalEquations equations{
        view<Index>(given[0]),  view<Index>(given[1]),  view<Index>(given[2]),  view<double>(given[3]),
        view<double>(given[4]), view<double>(given[5]), view<double>(given[6]), given[6].cast<py::array>().shape(0),
        given[7].cast<Count>()};
    auto values = released(threads, [&](Team& team) { return solve_renewal(equations, team); });
    return give_matrix(values, equations.rows, equations.n_states());
  });
}

}  // namespace prl::bindings
