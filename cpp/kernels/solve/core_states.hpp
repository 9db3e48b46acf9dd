#pragma once

#include "kernels/solve/graph.hpp"
#include "kernels/solve/matrix.hpp"

namespace prl {

// The states of a chain that lie on or after a cycle. Under a fixed policy they are often few, and they
// lead only to each other, so they can be solved alone. The other states then follow by substitution.
class CoreStates {
 public:
  CoreStates(const Matrix& chain, Team& team) : chain_(chain) {
    const Index n = chain.rows();
    Vector<Index> entries_into(n, 0), place(n);
    for (Count k = 0; k < length(chain.entry); ++k) entries_into[chain.column[k]] += chain.entry[k] > 0;
    for (Index s = 0; s < n; ++s) {
      if (entries_into[s] == 0) outer_.push_back(s);
    }
    search(outer_, team, [&](Index s, const auto& push) {
      for (Index k = chain.first[s]; k < chain.first[s + 1]; ++k) {
        if (chain.entry[k] > 0 && --entries_into[chain.column[k]] == 0) push(chain.column[k]);
      }
    });
    if (length(outer_) < n / 8) outer_.clear();
    for (Index s = 0; s < n && !outer_.empty(); ++s) {
      place[s] = static_cast<Index>(inner_.size());
      if (entries_into[s] > 0) inner_.push_back(s);
    }
    for (const Index s : inner_) {
      for (Index k = chain.first[s]; k < chain.first[s + 1]; ++k) {
        if (chain.entry[k] > 0) {
          core_.column.push_back(place[chain.column[k]]);
          core_.entry.push_back(chain.entry[k]);
        }
      }
      core_.finish_row(chain.leak[s]);
    }
  }

  const Matrix& matrix() const { return outer_.empty() ? chain_ : core_; }

  // `solve_core(b, x)` improves x on `matrix()`, and says whether it succeeded.
  template <class SolveCore>
  bool solve(View<double> b, std::span<double> x, const SolveCore& solve_core) const {
    if (outer_.empty()) return solve_core(b, x);
    Vector<double> core_b(inner_.size()), core_x(inner_.size());
    for (Count i = 0; i < length(inner_); ++i) {
      core_b[i] = b[inner_[i]];
      core_x[i] = x[inner_[i]];
    }
    const bool solved = solve_core(core_b, core_x);
    for (Count i = 0; i < length(inner_); ++i) x[inner_[i]] = core_x[i];
    for (auto s = outer_.rbegin(); s != outer_.rend(); ++s) x[*s] = chain_.ahead(*s, x.data(), b[*s]);
    return solved;
  }

 private:
  const Matrix& chain_;
  Vector<Index> outer_, inner_;
  Matrix core_;
};

}  // namespace prl
