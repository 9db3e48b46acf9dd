#pragma once

#include "kernels/solve/graph.hpp"
#include "kernels/solve/matrix.hpp"

namespace prl {

// One strongly connected component as a problem of its own. Moves out of it are folded into
// each pair's pay and leak, and moves that stay put are skipped over.
struct Component {
  Vector<Index> states;  // successors tend to come first, so that one sweep carries value far
  Vector<Index> first_pair;
  Matrix moves;
  Vector<double> pay;
  Vector<Index> source;    // each pair in the whole problem
  Vector<double> leaving;  // its chance of not staying put
  Index depth = 0;         // of the search that ordered the states
  bool pays = false;

  Index size() const { return static_cast<Index>(states.size()); }
  Count grain() const { return 1 + (Count{1} << 15) * size() / (length(moves.entry) + 1); }
  bool has_choice() const { return moves.rows() > size(); }

  // A policy that is sure to leave the component, heading for its best way out.
  Vector<Index> first_policy() const;

  // Where the policy flows toward earlier states, about how many sweeps carry the exits' values to all. Otherwise 0.
  Count sweeps_to_cross(const Vector<Index>& policy) const;
};

// Copies components out of a problem, once the values of all the states they lead to are known.
class ComponentReader {
 public:
  ComponentReader(const Problem& problem, const Predecessors& before, const Components& components, const Values& value,
                  Team& team);

  void read(Index id, Component& component);

  // What a pair pays and leaks if all that lies outside the component is folded in.
  struct Exit {
    double pay, leak;
    bool pays;
  };
  template <class Inside>
  Exit fold(Index state, Index pair, const Inside& inside) const {
    const double scale = problem_.gamma * problem_.norm[pair];
    double worth = 0, weight = 0, size = problem_.pay[pair].size;
    for (Index k = problem_.first_outcome[pair]; k < problem_.first_outcome[pair + 1]; ++k) {
      const Index target = problem_.target[k];
      if (!ends(target) && components_.of[target] == components_.of[state]) {
        if (target != state) inside(target, scale * problem_.weight[k]);
      } else {
        weight += problem_.weight[k];
        worth += problem_.weight[k] * value_[value_slot(target)];
        size += std::abs(value_[value_slot(target)]);
      }
    }
    return {problem_.pay[pair].mean + scale * worth, 1 - problem_.gamma + scale * weight, size != 0};
  }

 private:
  Index order(View<Index> members, Vector<Index>& states);

  const Problem& problem_;
  const Predecessors& before_;
  const Components& components_;
  const Values& value_;
  Team& team_;

  Vector<Index> place_;
};

}  // namespace prl
