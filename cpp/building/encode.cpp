#include "building/encode.hpp"

#include <bit>
#include <limits>
#include <stdexcept>

#include "core/key_table.hpp"
#include "core/radix_sort.hpp"

namespace prl {
namespace {

constexpr Count grain = 1 << 17;

template <class CodeAt>
Vector<Count> count_codes(Count size, Count n, const CodeAt& code_at, Team& team) {
  const Count parts = team.parts(size, std::max(grain, n));
  std::vector<Vector<Count>> counts(parts);
  team.run(parts, [&](Count part) {
    counts[part].assign(n, 0);
    const CodeAt code = code_at;
    Count* count = counts[part].data();
    for (Count i = size * part / parts, end = size * (part + 1) / parts; i < end; team.check()) {
      for (const Count pause = std::min(end, i + grain); i < pause; ++i) ++count[code(i)];
    }
  });
  for (Count part = 1; part < parts; ++part) {
    std::ranges::transform(counts[0], counts[part], counts[0].begin(), std::plus{});
  }
  return std::move(counts[0]);
}

template <class Code>
void recode(Vector<Code>& codes, const Vector<Index>& new_code, Team& team) {
  team.ranges(length(codes), grain, [code = codes.data(), to = new_code.data()](Count begin, Count end) {
    for (Count i = begin; i < end; ++i) code[i] = static_cast<Code>(to[code[i]]);
  });
}

template <class Integer, class Code>
void encode_range(View<Integer> values, Count low, Count span, Vector<Code>& codes, Encoding& found, Team& team) {
  codes.resize(values.size());
  const auto store = [value = values.data(), code = codes.data(), low, span](Count i) {
    // The caller's other threads could change the array under us.
    const auto place = std::min<std::uint64_t>(static_cast<std::uint64_t>(value[i]) - low, span - 1);
    code[i] = static_cast<Code>(place);
    return place;
  };
  const Vector<Count> counts = count_codes(length(values), span, store, team);
  Vector<Index> rank(span);
  found.distinct.resize(span);
  found.counts.resize(span);
  Index n = 0;
  for (Count place = 0; place < span; ++place) {
    rank[place] = n;
    found.distinct[n] = low + place;
    found.counts[n] = counts[place];
    n += counts[place] > 0;
  }
  if (n == span) return;
  found.distinct = Vector<Count>(found.distinct.begin(), found.distinct.begin() + n);
  found.counts = Vector<Count>(found.counts.begin(), found.counts.begin() + n);
  recode(codes, rank, team);
}

// Each thread numbers the values of its part as they come, and the numbers become ranks once all are sorted.
template <class Integer>
void encode_scattered(View<Integer> values, Encoding& found, Team& team) {
  struct Entry {
    std::uint64_t key;
    Index count;  // the value's number within its part, from 1
    Index part;
  };
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  constexpr Count batch = 64;
  const Count size = length(values), parts = team.parts(size);
  const auto boundary = [&](Count part) { return size * part / parts; };
  std::vector<KeyTable<Entry>> tables(parts);
  found.wide.resize(size);
  team.run(parts, [&](Count part) {
    KeyTable<Entry> table;
    CancellationPoll poll(team);
    for (Count first = boundary(part); first < boundary(part + 1); first += batch) {
      poll(batch);
      const Count n = std::min(batch, boundary(part + 1) - first);
      if (table.size() + n >= std::numeric_limits<Index>::max() / parts) throw std::length_error("too many labels");
      table.reserve(n);
      std::uint64_t keys[batch];
      std::size_t homes[batch];
      for (Count i = 0; i < n; ++i) {
        keys[i] = static_cast<std::uint64_t>(values[first + i]) ^ sign;
        homes[i] = table.home(keys[i]);
      }
      for (Count i = 0; i < n; ++i) {
        Entry& entry = table.find(keys[i], homes[i]);
        if (!entry.count) entry = {keys[i], static_cast<Index>(table.size()), static_cast<Index>(part)};
        found.wide[first + i] = entry.count;
      }
    }
    tables[part] = std::move(table);
  });

  Vector<Entry> entries, spare;
  std::vector<Vector<Index>> rank;
  for (auto& table : tables) {
    table.append_to(entries);
    rank.emplace_back(table.size() + 1);
    table = {};
    team.check();
  }
  std::uint64_t varying = 0;
  for (const Entry& entry : entries) varying |= entry.key ^ entries[0].key;
  radix_sort<Entry>(entries, static_cast<int>(std::bit_width(varying)), spare, team);
  CancellationPoll poll(team);
  for (const Entry& entry : entries) {
    const auto value = static_cast<Count>(entry.key ^ sign);
    if (found.distinct.empty() || found.distinct.back() != value) found.distinct.push_back(value);
    rank[entry.part][entry.count] = static_cast<Index>(found.distinct.size() - 1);
    poll();
  }
  team.run(parts, [&](Count part) {
    for (Count i = boundary(part), end = boundary(part + 1); i < end; ++i) found.wide[i] = rank[part][found.wide[i]];
  });
  found.counts = histogram(found.wide, length(found.distinct), team);
}

}  // namespace

template <class Integer>
Encoding encode(View<Integer> values, bool allow_narrow, Team& team) {
  Encoding found;
  if (values.empty()) return found;
  using Range = std::pair<Integer, Integer>;
  const auto [low, high] = team.reduce(
      length(values), grain, Range{values[0], values[0]},
      [&](Count begin, Count end) {
        Integer lows[4], highs[4];
        std::ranges::fill(lows, values[begin]);
        std::ranges::fill(highs, values[begin]);
        const auto include = [&](int lane, Integer value) {
          lows[lane] = smaller(lows[lane], value);
          highs[lane] = larger(highs[lane], value);
        };
        for (; begin + 4 <= end; begin += 4) {
          for (int lane = 0; lane < 4; ++lane) include(lane, values[begin + lane]);
        }
        for (; begin < end; ++begin) include(0, values[begin]);
        return Range{std::ranges::min(lows), std::ranges::max(highs)};
      },
      [](Range a, Range b) { return Range{smaller(a.first, b.first), larger(a.second, b.second)}; });
  const std::uint64_t reach = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  if (allow_narrow && reach < 256) {
    encode_range(values, low, static_cast<Count>(reach + 1), found.narrow, found, team);
  } else if (reach < std::min<std::uint64_t>(2 * values.size() + 1024, std::numeric_limits<Index>::max() - 1)) {
    encode_range(values, low, static_cast<Count>(reach + 1), found.wide, found, team);
  } else {
    encode_scattered(values, found, team);
  }
  return found;
}

template Encoding encode(View<Index>, bool, Team&);
template Encoding encode(View<Count>, bool, Team&);

Vector<Count> histogram(View<Index> codes, Count n, Team& team) {
  return count_codes(length(codes), n, [code = codes.data()](Count i) { return code[i]; }, team);
}

}  // namespace prl
