#include "bindings/convert.hpp"
#include "kernels/linear_td.hpp"
#include "kernels/q_learning.hpp"
#include "kernels/td.hpp"

namespace prl::bindings {

void register_learning(py::module_& module) {
  module.def("td", [](const py::tuple& log, const py::array& initial_array, const py::array& visit_array,
                      const py::tuple& given, Count passes, bool has_history) {
    const Steps steps = steps_of(log);
    const auto initial = view<double>(initial_array);
    const auto visits = view<Count>(visit_array);
    const TdRule rule{step_size_of(given[0]), given[1].cast<double>(), given[2].cast<double>(),
                      TraceKind{given[3].cast<int>()}};
    Vector<double> history;
    Values value(steps.n_states);
    std::ranges::copy(initial, value.data());
    released(
        1, [&](Team& team) { td(steps, value.data(), visits, rule, passes, has_history ? &history : nullptr, team); });
    return py::make_tuple(give(value), give(history));
  });
  module.def("q_from_steps", [](const py::tuple& log, const py::array& pair_array, const py::tuple& schedule,
                                double gamma, Count passes, int threads) {
    const Steps steps = steps_of(log);
    const auto first_pair = view<Index>(pair_array);
    const StepSize alpha = step_size_of(schedule);
    ActionValues learned =
        released(threads, [&](Team& team) { return q_from_steps(steps, first_pair, alpha, gamma, passes, team); });
    return py::make_tuple(give(learned.q), give_flags(learned.tried));
  });
  module.def("q_by_acting", [](const py::tuple& model, const py::tuple& start_table, const py::tuple& schedule,
                               double gamma, double epsilon, Count episodes, std::uint64_t seed, Count max_steps,
                               Count patience, int threads) {
    const Table table = table_of(model), start = table_of(start_table);
    const StepSize alpha = step_size_of(schedule);
    ActionValues learned = released(threads, [&](Team& team) {
      const World world{alias_tables_of_pairs(table, team), alias_tables_of_pairs(start, team), seed, max_steps};
      return q_by_acting(world, table.first_pair, alpha, gamma, epsilon, episodes, patience, team);
    });
    return py::make_tuple(give(learned.q), give(learned.visits));
  });
  module.def("best_pairs", [](const py::array& pair_array, const py::array& q_array, int threads) {
    const auto first_pair = view<Index>(pair_array);
    const auto q = view<double>(q_array);
    auto pairs = released(threads, [&](Team& team) { return best_pairs(first_pair, q, team); });
    return give(pairs);
  });
  module.def("linear_td", [](const py::tuple& log, const py::tuple& rows, double alpha, double gamma, double lam) {
    const Steps steps = steps_of(log);
    const Features features{view<double>(rows[0]), view_if_any<Index>(rows[1]), rows[0].cast<py::array>().shape(1),
                            rows[2].cast<Count>()};
    auto weights = released(1, [&](Team& team) { return linear_td(steps, features, alpha, gamma, lam, team); });
    return give(weights);
  });
}

}  // namespace prl::bindings
