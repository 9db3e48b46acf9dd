#pragma once

#include <optional>

#include "kernels/solve/matrix.hpp"
#include "kernels/solve/reduction.hpp"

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

  Index size() const { return static_cast<Index>(states.size()); }
  Count grain() const { return 1 + (Count{1} << 15) * size() / (length(moves.entry) + 1); }
  bool has_choice() const { return moves.rows() > size(); }

  // A policy that is sure to leave the component, heading for its best way out.
  Vector<Index> first_policy() const;

  // Where the policy flows toward earlier states, about how many sweeps carry the exits' values to all. Otherwise 0.
  Count sweeps_to_cross(const Vector<Index>& policy) const;
};

// One component at a time, once the values of all the states it leads to are known.
class ComponentReader {
 public:
  ComponentReader(const Problem& problem, const Values& value, Team& team);

  // Takes up a component, whose members are in ascending order.
  void open(View<Index> members);

  // The best that any way out is worth.
  struct BestExit {
    double worth = -infinity, error = 0;
  };
  const BestExit& best_exit() const { return best_exit_; }

  // At gamma 1, whether every member is worth the best exit, as it gets there for certain and for free. If so, `policy`
  // does that.
  bool reaches_best_exit(std::span<Index> policy);

  // Whether some policy never leaves.
  bool has_loops();

  // The component's states come as the search left them. With `may_keep_order` they stay so if few moves go back.
  void read(Component& component, bool may_keep_order);

  // The component as a problem of its own, in which the steps that leave it end, and are paid what follows.
  Reduction extract() const;

 private:
  // What a pair pays and leaks if all that lies outside the component is folded in.
  struct Exit {
    double pay, size, leak;
  };
  template <class Inside>
  Exit fold(Index pair, const Inside& inside) const;

  bool is_best(const Exit& exit) const;
  const Lists& predecessors();
  bool mostly_leads_on(View<Index> order) const;
  Index order(Vector<Index>& order);

  const Problem& problem_;
  const Values& value_;
  Team& team_;

  // Members and their pairs are numbered from 0 here.
  Vector<Index> members_, first_pair_, owner_;
  PaddedValues<Index> number_;  // of each state of the problem, from 1; 0 outside
  Vector<Exit> exits_;
  std::optional<Lists> predecessors_;
  BestExit best_exit_;
  bool pays_inside_ = false;
};

}  // namespace prl
