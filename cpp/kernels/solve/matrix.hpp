#pragma once

#include <functional>

#include "core/team.hpp"

namespace prl {

// Rows of moves to other states. A row's entries and its leak, the chance of going nowhere, sum to 1.
// As a square matrix it stands for the equations x = b + entries x. Entries may be zero.
struct Matrix {
  Vector<Index> first{0}, column;
  Vector<double> entry, leak;

  Index rows() const { return static_cast<Index>(leak.size()); }

  // The Bellman operator for one row, without the reward: the expected change of x over the move.
  double drift(Index row, const double* x, double here) const {
    return fold(row, -leak[row] * here, [=](Index state) { return x[state] - here; });
  }

  double ahead(Index row, const double* x, double sum) const {
    return fold(row, sum, [=](Index state) { return x[state]; });
  }

  // Most rows are short, and a loop over so few entries would cost as much as the entries.
  template <class Term>
  double fold(Index row, double sum, const Term& term) const {
    const Index *to = column.data() + first[row], size = first[row + 1] - first[row];
    const double* chance = entry.data() + first[row];
    const auto at = [&](Index k) { return chance[k] * term(to[k]); };
    if (size == 3) return (sum + at(0)) + (at(1) + at(2));
    if (size == 4) return (sum + at(0) + at(1)) + (at(2) + at(3));
    for (Index k = 0; k < size; ++k) sum += at(k);
    return sum;
  }

  void resize(Count n_rows, Count n_entries) {
    first.resize(n_rows + 1);
    leak.resize(n_rows);
    column.resize(n_entries);
    entry.resize(n_entries);
  }

  void reserve(Count n_rows, Count n_entries) {
    first.reserve(n_rows + 1);
    leak.reserve(n_rows);
    column.reserve(n_entries);
    entry.reserve(n_entries);
  }

  // Closes the row whose entries were just appended, scaling it to sum to 1. Returns the sum it had.
  double finish_row(double row_leak) {
    double total = row_leak;
    for (Count k = first.back(); k < length(entry); ++k) total += entry[k];
    const double scale = 1 / total;
    for (Count k = first.back(); k < length(entry); ++k) entry[k] *= scale;
    leak.push_back(row_leak * scale);
    first.push_back(static_cast<Index>(entry.size()));
    return total;
  }
};

// Writes an exact or approximate solution of a matrix's equations for the right-hand column b into x.
using Inverse = std::function<void(View<double> b, std::span<double> x)>;

// Sparse LU. It returns nothing if the factors would be too large.
using Factorise = std::function<Inverse(const Matrix&)>;

}  // namespace prl
