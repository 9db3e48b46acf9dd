#include <pybind11/stl.h>

#include "bindings/convert.hpp"
#include "kernels/solve/loops.hpp"
#include "kernels/solve/solve.hpp"

namespace prl::bindings {
namespace {

// A table, and the choices that make a chain of it, if any.
struct Model {
  Table table;
  std::optional<Choices> choices;

  Model(const py::tuple& given, const py::object& policy) : table(table_of(given)) {
    if (!policy.is_none()) choices = choices_of(policy);
  }

  Problem problem(double gamma, Team& team) const {
    return choices ? chain_of(table, *choices, gamma, team) : problem_of(table, gamma, team);
  }
};

template <class Range>
auto copy_of(const Range& items) {
  return py::array_t<typename Range::value_type>(length(items), items.data());
}

// Python objects are touched, and finally dropped, only with the GIL held.
Factorise factorise_with(const py::object& factorise) {
  return [&factorise](const Matrix& matrix) -> Inverse {
    const py::gil_scoped_acquire acquire;
    py::object found = factorise(copy_of(matrix.first), copy_of(matrix.column), copy_of(matrix.entry));
    if (found.is_none()) return nullptr;
    const std::shared_ptr<py::object> inverse(new py::object(std::move(found)), [](py::object* object) {
      const py::gil_scoped_acquire held;
      delete object;
    });
    return [inverse](View<double> b, std::span<double> x) {
      const py::gil_scoped_acquire held;
      const py::object answer = (*inverse)(copy_of(b));
      std::ranges::copy(view<double>(answer).first(x.size()), x.begin());
    };
  };
}

}  // namespace

void register_solving(py::module_& module) {
  module.def("solve", [](const py::tuple& table, const py::object& choices, double gamma,
                         std::optional<double> tolerance, const py::object& factorise, int threads) {
    const Model model(table, choices);
    Solution solution = released(threads, [&](Team& team) {
      return solve(model.problem(gamma, team), tolerance, {team, factorise_with(factorise)});
    });
    return py::make_tuple(give(solution.value), give(solution.policy), solution.error_bound,
                          static_cast<int>(solution.undefined), give(solution.undefined_states));
  });
  module.def("sweep", [](const py::tuple& table, const py::object& choices, double gamma, const py::object& values,
                         Count sweeps, int threads) {
    const auto start = view_if_any<double>(values);
    const Model model(table, choices);
    Horizon horizon =
        released(threads, [&](Team& team) { return sweep(model.problem(gamma, team), start, sweeps, team); });
    return py::make_tuple(give(horizon.value), give(horizon.previous), give(horizon.policy));
  });
  module.def("end_components", [](const py::tuple& table, const py::array& flags, int threads) {
    const Model model(table, py::none());
    const auto given = view<bool>(flags);
    Loops loops = released(threads, [&](Team& team) {
      const Problem problem = model.problem(1, team);
      return find_loops(problem, {problem, team}, Mask(given.begin(), given.end()), team);
    });
    return py::make_tuple(give_flags(loops.inside), give(loops.of));
  });
  module.def("can_end", [](const py::tuple& table, const py::object& choices, int threads) {
    const Model model(table, choices);
    Mask found = released(threads, [&](Team& team) { return can_end(model.problem(1, team), team); });
    return give_flags(found);
  });
  module.def("reachable", [](const py::tuple& table, const py::object& choices, const py::array& start, int threads) {
    const Model model(table, choices);
    Mask found(model.table.n_states(), 0);
    for (const Index state : view<Index>(start)) found[state] = 1;
    released(threads, [&](Team& team) { mark_reachable(model.problem(1, team), found, team); });
    return give_flags(found);
  });
}

}  // namespace prl::bindings
