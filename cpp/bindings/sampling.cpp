#include "bindings/convert.hpp"
#include "kernels/curves/curves.hpp"
#include "kernels/sample.hpp"

namespace prl::bindings {
namespace {

// The tuple `Simulation` of `_kernels/arrays.py`.
struct Simulation {
  Table table;
  Choices choices;
  Table start;
  std::uint64_t seed;
  Count max_steps;

  explicit Simulation(const py::tuple& given)
      : table(table_of(given[0])),
        choices(choices_of(given[1])),
        start(table_of(given[2])),
        seed(given[3].cast<std::uint64_t>()),
        max_steps(given[4].cast<Count>()) {}

  World world(Team& team) const {
    return {AliasTables(table, choices, team), alias_tables_of_pairs(start, team), seed, max_steps};
  }
};

py::object sample_episodes(const py::tuple& given, Count episodes, Index n_actions, Count step_limit, int threads) {
  const Simulation simulation(given);
  auto log = released(
      threads, [&](Team& team) { return sample(simulation.world(team), episodes, n_actions, step_limit, team); });
  if (!log) return py::none();
  const py::object action = log->wide_action.empty() ? py::object(give(log->narrow_action)) : give(log->wide_action);
  return py::make_tuple(give(log->offsets), give(log->state), action, give(log->reward), give(log->last));
}

py::tuple curves(const py::tuple& given, const py::list& learners, const py::array& truth_array,
                 const py::array& scored_array, double gamma, Count episodes, Count runs, int threads) {
  const Simulation simulation(given);
  const auto truth = view<double>(truth_array);
  const auto scored = view<Index>(scored_array);
  std::vector<LearnerOptions> options;
  for (const py::handle item : learners) {
    const auto learner = item.cast<py::tuple>();
    options.push_back({LearnerOptions::Method{learner[0].cast<int>()}, view<double>(learner[1]),
                       learner[2].cast<bool>(), step_size_of(learner[3]), learner[4].cast<double>(),
                       TraceKind{learner[5].cast<int>()}});
  }
  Curves found = released(threads, [&](Team& team) {
    return learning_curves({simulation.world(team), truth, scored, gamma, episodes, runs, options}, team);
  });
  return py::make_tuple(give(found.mean), give(found.squared_deviations));
}

}  // namespace

void register_sampling(py::module_& module) {
  module.def("sample", sample_episodes);
  module.def("learning_curves", curves);
}

}  // namespace prl::bindings
