#include "kernels/censoring.hpp"

namespace prl {

Vector<double> censoring_weights(View<Index> first, View<double> open, View<double> later, Team& team) {
  Vector<double> weights(open.size());
  team.ranges(length(first) - 1, 1 << 16, [&](Count begin, Count end) {
    for (Count cohort = begin; cohort < end; ++cohort) {
      double weight = 1;
      for (Index stratum = first[cohort]; stratum < first[cohort + 1]; ++stratum) {
        if (later[stratum] > 0) weight *= 1 + open[stratum] / later[stratum];
        weights[stratum] = weight;
      }
    }
  });
  return weights;
}

Vector<double> running_sums(View<Index> first, View<double> matrix, bool backward, Team& team) {
  const Count width = first.back();
  Vector<double> sums(matrix.size());
  team.ranges(width == 0 ? 0 : length(matrix) / width, 1 + (1 << 16) / (width + 1), [&](Count begin, Count end) {
    for (Count row = begin * width; row < end * width; row += width) {
      for (Count cohort = 0; cohort + 1 < length(first); ++cohort) {
        const Count low = row + first[cohort], high = row + first[cohort + 1];
        double sum = 0;
        for (Count i = 0; i < high - low; ++i) {
          const Count at = backward ? high - 1 - i : low + i;
          sum += matrix[at];
          sums[at] = sum;
        }
      }
    }
  });
  return sums;
}

}  // namespace prl
