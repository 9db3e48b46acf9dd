#include "bindings/convert.hpp"
#include "kernels/count.hpp"
#include "kernels/returns.hpp"

namespace prl::bindings {
namespace {

py::tuple give_table(Counts counts) {
  return py::make_tuple(give(counts.first_pair), give(counts.action), give(counts.first_outcome), give(counts.target),
                        give(counts.weight), give(counts.reward));
}

}  // namespace

void register_counting(py::module_& module) {
  module.def("count", [](const py::tuple& log, int threads) {
    const Steps steps = steps_of(log);
    return give_table(released(threads, [&](Team& team) { return count(steps, team); }));
  });
  module.def("merge_counts",
             [](const py::array& state, const py::array& action, const py::array& target, const py::array& weight,
                const py::array& reward, Index n_states, Index n_actions, int threads) {
               const Counted counted{view<Index>(state),
                                     view<Index>(action),
                                     view<Index>(target),
                                     view<double>(weight),
                                     view<double>(reward),
                                     n_states,
                                     n_actions};
               return give_table(released(threads, [&](Team& team) { return merge_counts(counted, team); }));
             });
  module.def("sum_returns", [](const py::tuple& log, const py::array& stop, const py::array& tail, double gamma,
                               bool first_visit, int threads) {
    const Steps steps = steps_of(log);
    const Completion completion{view<Count>(stop), view<double>(tail)};
    Sums sums = released(threads, [&](Team& team) { return sum_returns(steps, completion, gamma, first_visit, team); });
    return py::make_tuple(give(sums.total), give(sums.episodes), give(sums.of_episodes));
  });
  module.def("recurrence", [](const py::array& row_array, const py::array& factor_array) {
    const auto given = view<double>(row_array), factor = view<double>(factor_array);
    Vector<double> rows(given.begin(), given.end());
    released(1, [&](Team& team) { recurrence(rows, factor, team); });
    return give(rows).attr("reshape")(row_array.attr("shape"));
  });
  module.def("returns",
             [](const py::tuple& log, const py::array& stop, const py::array& tail, double gamma, int threads) {
               const Steps steps = steps_of(log);
               const Completion completion{view<Count>(stop), view<double>(tail)};
               Returns found = released(threads, [&](Team& team) { return returns(steps, completion, gamma, team); });
               return py::make_tuple(give(found.of_step), found.lowest, found.highest);
             });
  module.def("first_visits", [](const py::tuple& log, int threads) {
    const Steps steps = steps_of(log);
    Mask is_first = released(threads, [&](Team& team) { return first_visits(steps, team); });
    return give_flags(is_first);
  });
}

}  // namespace prl::bindings
