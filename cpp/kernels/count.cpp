// Hash tables count while the distinct outcomes are few enough to stay in cache. Beyond that, sorting is faster.
#include "kernels/count.hpp"

#include <limits>
#include <optional>
#include <stdexcept>

#include "core/batches.hpp"
#include "core/key_table.hpp"
#include "core/radix_sort.hpp"

namespace prl {
namespace {

using Key = std::uint64_t;

// Packs (state, action, next state, ended) into one number that sorts in that order.
struct Keys {
  int action_shift, state_shift;

  Keys(Index n_states, Index n_actions)
      : action_shift(width(n_states) + 1), state_shift(action_shift + width(std::max(n_actions - 1, 0))) {
    if (state_shift + width(n_states) > 64) {
      throw std::length_error(
          "too many states and actions to count: states squared times actions must stay below 2^60");
    }
  }
  static int width(Index n) { return static_cast<int>(std::bit_width(static_cast<std::uint32_t>(n))); }

  Key pack(Index state, Index action, Index target) const {
    const auto folded = (static_cast<std::uint32_t>(target) << 1) ^ static_cast<std::uint32_t>(target >> 31);
    return static_cast<Key>(state) << state_shift | static_cast<Key>(action) << action_shift | folded;
  }
  Index state(Key key) const { return static_cast<Index>(key >> state_shift); }
  Index action(Key key) const { return static_cast<Index>((key & ((Key{1} << state_shift) - 1)) >> action_shift); }
  Index target(Key key) const {
    return static_cast<Index>((key & ((Key{1} << action_shift) - 1)) >> 1) ^ -static_cast<Index>(key & 1);
  }
};

struct Single {
  Key key;
  double reward;
  static constexpr double count = 1;
};

struct Tally {
  Key key;
  double reward;  // summed
  double count;
};

// Records split into buckets of consecutive states, each small enough to sort in cache.
template <class Record>
struct Buckets {
  int shift;
  Vector<Count> first;
  Vector<Record> records;

  Count size() const { return length(first) - 1; }
  std::span<Record> operator[](Count bucket) {
    return {records.data() + first[bucket], records.data() + first[bucket + 1]};
  }
};

// `emit(begin, end, put)` calls `put(record)` for the records in that range, whose states `state_of` gives.
template <class Record, class StateOf, class Emit>
Buckets<Record> distribute(Count n, Index n_states, const Keys& keys, const StateOf& state_of, const Emit& emit,
                           Team& team) {
  const int bucket_bits = Keys::width(static_cast<Index>(std::min<Count>(n >> 14, 1023)));
  const int shift = std::max(0, Keys::width(n_states) - bucket_bits);
  const Count size = (n_states >> shift) + 1, parts = team.parts(n);
  std::vector<Vector<Count>> next(parts, Vector<Count>(size, 0));
  team.run(parts, [&](Count part) {
    Count* sizes = next[part].data();
    for (Count i = n * part / parts, end = n * (part + 1) / parts; i < end; ++i) ++sizes[state_of(i) >> shift];
  });
  Buckets<Record> buckets{shift, Vector<Count>(size + 1, 0), Vector<Record>(n)};
  Count placed = 0;
  for (Count bucket = 0; bucket < size; ++bucket) {
    for (auto& place : next) {
      const Count in_part = place[bucket];
      place[bucket] = placed;
      placed += in_part;
    }
    buckets.first[bucket + 1] = placed;
  }
  team.run(parts, [&](Count part) {
    const auto put = [to = buckets.records.data(), place = next[part].data(),
                      bits = keys.state_shift + shift](const Record& record) {
      Record* at = to + place[bits < 64 ? record.key >> bits : 0]++;
      prefetch(at + 4);
      *at = record;
    };
    emit(n * part / parts, n * (part + 1) / parts, put);
  });
  return buckets;
}

// Adds up a sorted bucket into the table's rows from `pair` and `outcome` on, and notes each state's number of pairs.
template <class Record>
void write_bucket(View<Record> records, const Keys& keys, Count pair, Count outcome, Counts& counts) {
  for (Count i = 0; i < length(records); ++outcome) {
    const Key key = records[i].key;
    if (i == 0 || (key ^ records[i - 1].key) >> keys.action_shift) {
      ++counts.first_pair[keys.state(key) + 1];
      counts.action[pair] = keys.action(key);
      counts.first_outcome[pair++] = static_cast<Index>(outcome);
    }
    double reward = records[i].reward;
    double times = records[i].count;
    for (++i; i < length(records) && records[i].key == key; ++i) {
      reward += records[i].reward;
      times += records[i].count;
    }
    counts.target[outcome] = keys.target(key);
    counts.weight[outcome] = times;
    counts.reward[outcome] = reward / times;
  }
}

template <class Record>
Counts tabulate(Buckets<Record> buckets, Index n_states, const Keys& keys, Team& team) {
  Vector<Count> pairs(buckets.size() + 1, 0), outcomes(buckets.size() + 1, 0);
  const Count grain = length(buckets.records) < 1 << 15 ? buckets.size() : (buckets.size() + 31) / 32;
  team.ranges(buckets.size(), grain, [&](Count begin, Count end) {
    Vector<Record> spare;
    for (Count bucket = begin; bucket < end; ++bucket) {
      const std::span<Record> records = buckets[bucket];
      radix_sort(records, keys.state_shift + buckets.shift, spare, team);
      Count n_pairs = !records.empty(), n_outcomes = n_pairs;
      for (Count i = 1; i < length(records); ++i) {
        const Key change = records[i].key ^ records[i - 1].key;
        n_outcomes += change != 0;
        n_pairs += change >> keys.action_shift != 0;
      }
      pairs[bucket + 1] = n_pairs;
      outcomes[bucket + 1] = n_outcomes;
    }
  });
  accumulate(pairs);
  accumulate(outcomes);
  if (outcomes.back() >= std::numeric_limits<Index>::max()) throw std::length_error("more than 2^31 - 2 outcomes");

  Counts counts{Vector<Index>(n_states + 1, 0), Vector<Index>(pairs.back()),     Vector<Index>(pairs.back() + 1),
                Vector<Index>(outcomes.back()), Vector<double>(outcomes.back()), Vector<double>(outcomes.back())};
  team.ranges(buckets.size(), grain, [&](Count begin, Count end) {
    for (Count b = begin; b < end; ++b) write_bucket<Record>(buckets[b], keys, pairs[b], outcomes[b], counts);
  });
  accumulate(counts.first_pair);
  counts.first_outcome.back() = static_cast<Index>(outcomes.back());
  return counts;
}

template <class TallyAt>
Counts tabulate_tallies(Count n, Index n_states, const Keys& keys, const TallyAt& tally_at, Team& team) {
  const auto state_of = [&](Count i) { return keys.state(tally_at(i).key); };
  const auto emit = [&](Count begin, Count end, const auto& put) {
    CancellationPoll poll(team);
    for (Count i = begin; i < end; ++i) {
      poll();
      put(tally_at(i));
    }
  };
  return tabulate(distribute<Tally>(n, n_states, keys, state_of, emit, team), n_states, keys, team);
}

// Calls `body(first_step, size, keys)` on batches of steps.
template <class Body>
void for_each_keyed_batch(const Steps& steps, const Keys& keys, Count begin, Count end, Team& team, const Body& body) {
  for_each_batch(steps, begin, end, team, [&](Count first, Count size, const Index* targets) {
    Key packed[batch_size];
    const Actions action = steps.action;
    const Keys layout = keys;
    for (Count i = 0; i < size; ++i) packed[i] = layout.pack(steps.state[first + i], action[first + i], targets[i]);
    body(first, size, static_cast<const Key*>(packed));
  });
}

std::optional<Vector<Tally>> tally_few(const Steps& steps, const Keys& keys, Team& team) {
  struct TooMany {};
  const Count parts = team.parts(steps.size());
  const Count limit = std::min<Count>((1 << 18) - batch_size, steps.size() / parts / 4);
  if (3 * Count{steps.n_states} > limit) return std::nullopt;
  std::vector<KeyTable<Tally>> tables(parts);
  std::atomic<bool> too_many = false;
  team.run(parts, [&](Count part) {
    KeyTable<Tally> table;
    const auto add = [&](Count first, Count size, const Key* packed) {
      if (table.size() > limit || too_many) throw TooMany{};
      table.reserve(size);
      std::size_t homes[batch_size];
      for (Count i = 0; i < size; ++i) homes[i] = table.home(packed[i]);
      for (Count i = 0; i < size; ++i) {
        Tally& tally = table.find(packed[i], homes[i]);
        tally.reward += steps.reward[first + i];
        tally.count += 1;
      }
    };
    try {
      for_each_keyed_batch(steps, keys, steps.size() * part / parts, steps.size() * (part + 1) / parts, team, add);
    } catch (const TooMany&) {
      too_many = true;
    }
    tables[part] = std::move(table);
  });
  if (too_many) return std::nullopt;
  Vector<Tally> tallies;
  for (const auto& table : tables) table.append_to(tallies);
  return tallies;
}

}  // namespace

Counts count(const Steps& steps, Team& team) {
  const Keys keys(steps.n_states, steps.n_actions);
  if (const auto tallies = tally_few(steps, keys, team)) {
    return tabulate_tallies(length(*tallies), steps.n_states, keys, [&](Count i) { return (*tallies)[i]; }, team);
  }
  const auto state_of = [&](Count t) { return steps.state[t]; };
  const auto emit = [&](Count begin, Count end, const auto& put) {
    for_each_keyed_batch(steps, keys, begin, end, team, [&](Count first, Count size, const Key* packed) {
      for (Count i = 0; i < size; ++i) put(Single{packed[i], steps.reward[first + i]});
    });
  };
  return tabulate(distribute<Single>(steps.size(), steps.n_states, keys, state_of, emit, team), steps.n_states, keys,
                  team);
}

Counts merge_counts(const Counted& counted, Team& team) {
  const Keys keys(counted.n_states, counted.n_actions);
  const auto tally_at = [&](Count i) {
    return Tally{keys.pack(counted.state[i], counted.action[i], counted.target[i]),
                 counted.weight[i] * counted.reward[i], counted.weight[i]};
  };
  return tabulate_tallies(length(counted.state), counted.n_states, keys, tally_at, team);
}

}  // namespace prl
