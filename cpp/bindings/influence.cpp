#include "kernels/influence.hpp"

#include "bindings/convert.hpp"
#include "kernels/censoring.hpp"
#include "kernels/importance.hpp"
#include "kernels/solve/many_rewards.hpp"

namespace prl::bindings {
namespace {

Terms terms_of(const py::tuple& terms) {
  return {view<Count>(terms[0]), view<Index>(terms[1]), view<double>(terms[2]), view<double>(terms[3]),
          view<double>(terms[4])};
}

Reweighting reweighting_of(const py::object& given) {
  if (given.is_none()) return {};
  const auto parts = given.cast<py::tuple>();
  return {view<Index>(parts[0]), view<double>(parts[1]), view<double>(parts[2]), parts[3].cast<bool>()};
}

Lags lags_of(const py::tuple& lags) {
  return {view<double>(lags[0]), view<Index>(lags[1]), view<double>(lags[2]), view<Index>(lags[3]),
          lags[4].cast<Count>()};
}

}  // namespace

void register_influence(py::module_& module) {
  module.def(
      "censoring_weights", [](const py::array& firsts, const py::array& opens, const py::array& laters, int threads) {
        const auto first = view<Index>(firsts);
        const auto open = view<double>(opens), later = view<double>(laters);
        auto weights = released(threads, [&](Team& team) { return censoring_weights(first, open, later, team); });
        return give(weights);
      });
  module.def("running_sums", [](const py::array& firsts, const py::array& rows, bool backward, int threads) {
    const auto first = view<Index>(firsts);
    const auto matrix = view<double>(rows);
    auto sums = released(threads, [&](Team& team) { return running_sums(first, matrix, backward, team); });
    return give(sums).attr("reshape")(rows.attr("shape"));
  });
  module.def("td_errors", [](const py::tuple& log, const py::array& values, double gamma, const py::object& given,
                             int threads) {
    const Steps steps = steps_of(log);
    const auto value = view<double>(values);
    const Reweighting reweighting = reweighting_of(given);
    auto errors = released(threads, [&](Team& team) { return td_errors(steps, value, gamma, reweighting, team); });
    return give(errors);
  });
  module.def("sum_by_group", [](const py::tuple& given, const py::tuple& members, int threads) {
    const Terms terms = terms_of(given);
    const Groups groups{view<Index>(members[0]), members[1].cast<Count>(), view_if_any<Count>(members[2]),
                        view_if_any<double>(members[3])};
    auto sums = released(threads, [&](Team& team) { return sum_by_group(terms, groups, team); });
    return give_matrix(sums, groups.size, terms.n_bins());
  });
  module.def("sum_squares", [](const py::tuple& given, int threads) {
    const Terms terms = terms_of(given);
    auto sums = released(threads, [&](Team& team) { return sum_squares(terms, team); });
    return give(sums);
  });
  module.def("episode_moments", [](const py::tuple& given, const py::object& copies, const py::object& weight,
                                   double tolerance, Count enough, int threads) {
    const EpisodeWeights weights{view_if_any<Count>(copies), view_if_any<double>(weight)};
    const Terms terms = terms_of(given);
    EpisodeMoments moments =
        released(threads, [&](Team& team) { return episode_moments(terms, weights, tolerance, enough, team); });
    return py::make_tuple(give_matrix(moments.powers, 3, terms.n_bins()), give(moments.episodes),
                          give(moments.differing), give(moments.commonest));
  });
  module.def("sum_by_lag", [](const py::tuple& log, const py::tuple& given, double gamma, const py::array& is_first,
                              const py::object& copies, Count reach, int threads) {
    const Steps steps = steps_of(log);
    const Lags lags = lags_of(given);
    const WholeWeights whole{view<bool>(is_first), view_if_any<Count>(copies), reach};
    LagSums sums = released(threads, [&](Team& team) { return sum_by_lag(steps, lags, gamma, whole, team); });
    return py::make_tuple(give(sums.alive), give(sums.paid), give(sums.ended), give(sums.whole));
  });
  module.def("weigh_by_lag", [](const py::tuple& log, const py::tuple& given, double gamma, const py::array& rewards,
                                const py::array& weights, const py::array& endings, int threads) {
    const Steps steps = steps_of(log);
    const Lags lags = lags_of(given);
    const auto per_reward = view<double>(rewards), per_weight = view<double>(weights), ended = view<double>(endings);
    auto sums = released(
        threads, [&](Team& team) { return weigh_by_lag(steps, lags, gamma, per_reward, per_weight, ended, team); });
    return give(sums);
  });
  module.def("power_sums", [](const py::array& array, double scale, int threads) {
    const auto matrix = view<double>(array);
    const Count rows = array.shape(0), columns = array.shape(1);
    auto powers = released(threads, [&](Team& team) { return power_sums(matrix, rows, columns, scale, team); });
    return give_matrix(powers, 3, columns);
  });
  module.def("sparse_product", [](const py::array& array, const py::tuple& entries, int threads) {
    const auto dense = view<double>(array);
    const Count rows = array.shape(0);
    const Entries sparse{view<Index>(entries[0]), view<Index>(entries[1]), view<double>(entries[2]), array.shape(1),
                         entries[3].cast<Count>()};
    auto product = released(threads, [&](Team& team) { return sparse_product(dense, rows, sparse, team); });
    return give_matrix(product, rows, sparse.n_columns);
  });
  module.def("solve_many", [](const py::tuple& model, double gamma, const py::array& array, int threads) {
    const Table table = table_of(model);
    const auto rewards = view<double>(array);
    const Count rows = array.shape(0);
    auto values = released(threads, [&](Team& team) { return solve_many(table, gamma, rewards, rows, team); });
    return give_matrix(values, rows, table.n_states());
  });
}

}  // namespace prl::bindings
