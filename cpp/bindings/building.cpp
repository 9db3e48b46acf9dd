#include "bindings/convert.hpp"
#include "building/encode.hpp"
#include "building/rows.hpp"

namespace prl::bindings {
namespace {

template <class T>
Chunks<T> chunks_of(const py::tuple& arrays) {
  Chunks<T> chunks;
  for (const py::handle array : arrays) chunks.add(view<T>(array));
  return chunks;
}

py::tuple encode_integers(const py::array& values, bool allow_narrow, int threads) {
  const auto run = [&](auto integers) {
    return released(threads, [&](Team& team) { return encode(integers, allow_narrow, team); });
  };
  Encoding found = holds<Index>(values) ? run(view<Index>(values)) : run(view<Count>(values));
  const py::object codes = found.narrow.empty() ? py::object(give(found.wide)) : give(found.narrow);
  return py::make_tuple(give(found.distinct), codes, give(found.counts));
}

py::tuple encode_objects(const py::list& values) {
  py::dict places;
  py::list distinct;
  Vector<Index> codes;
  codes.reserve(values.size());
  // A label's own hash or comparison may change the list, so hold each item and read the size anew.
  for (std::size_t i = 0; i < values.size(); ++i) {
    const py::object value = values[i];
    if (const PyObject* place = PyDict_GetItemWithError(places.ptr(), value.ptr())) {
      codes.push_back(static_cast<Index>(PyLong_AsLong(const_cast<PyObject*>(place))));
    } else {
      if (PyErr_Occurred()) throw py::error_already_set();
      codes.push_back(static_cast<Index>(distinct.size()));
      places[value] = codes.back();
      distinct.append(value);
    }
    if (i % 65536 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
  return py::make_tuple(distinct, give(codes));
}

py::tuple runs_of(const py::tuple& arrays, int threads) {
  const auto run = [&](const auto& column) {
    auto runs = released(threads, [&](Team& team) { return find_runs(column, team); });
    return py::tuple(py::make_tuple(give(runs.offsets), give(runs.keys)));
  };
  return holds<Index>(arrays[0]) ? run(chunks_of<Index>(arrays)) : run(chunks_of<Count>(arrays));
}

Count first_broken_link(const py::array& offset_array, const py::array& states, const py::array& next_states,
                        const py::object& state_code_array, int threads) {
  const auto search = [offsets = view<Count>(offset_array), threads](const auto& is_linked) {
    return released(threads, [&](Team& team) { return first_unlinked(offsets, is_linked, team); });
  };
  const auto as_they_are = [&](auto state, auto next) {
    return search([=](Count step) { return next[step] == state[step + 1]; });
  };
  if (holds<Count>(states)) return as_they_are(view<Count>(states), view<Count>(next_states));
  const auto state = view<Index>(states), next = view<Index>(next_states);
  if (state_code_array.is_none()) return as_they_are(state, next);
  const auto state_code = view<Index>(state_code_array);
  return search([=](Count step) { return next[step] < 0 || state_code[next[step]] == state[step + 1]; });
}

py::array look_up_in(const py::array& table_array, const py::tuple& code_arrays, int threads) {
  const auto run = [&, codes = chunks_of<Index>(code_arrays)](auto table) -> py::array {
    auto found = released(threads, [&](Team& team) { return look_up(table, codes, team); });
    return give(found);
  };
  return holds<Index>(table_array) ? run(view<Index>(table_array)) : run(view<std::int8_t>(table_array));
}

py::array gather_from(const py::array& column, const py::array& rows, int threads) {
  const auto run = [&]<class Item, class Row>(View<Item> items, View<Row> places) -> py::array {
    auto found = released(threads, [&](Team& team) { return gather(items, places, team); });
    return give(found);
  };
  const auto with_rows = [&](auto items) {
    return holds<Index>(rows) ? run(items, view<Index>(rows)) : run(items, view<Count>(rows));
  };
  return holds<Index>(column) ? with_rows(view<Index>(column)) : with_rows(view<Count>(column));
}

}  // namespace

void register_building(py::module_& module) {
  module.def("encode_integers", encode_integers);
  module.def("encode_objects", encode_objects);
  module.def("find_runs", runs_of);
  module.def("first_broken_link", first_broken_link);
  module.def("gather", gather_from);
  module.def("look_up", look_up_in);
  module.def("histogram", [](const py::array& array, Count n, int threads) {
    const auto codes = view<Index>(array);
    auto counts = released(threads, [&](Team& team) { return histogram(codes, n, team); });
    return give(counts);
  });
  module.def("copy_finite", [](const py::tuple& arrays, int threads) {
    const auto numbers = chunks_of<double>(arrays);
    Vector<double> copy(numbers.size());
    const bool finite = released(threads, [&](Team& team) { return copy_finite(numbers, copy, team); });
    return py::make_tuple(give(copy), finite);
  });
  module.def("first_rows", [](const py::array& array, Count n) {
    const auto codes = view<Index>(array);
    auto rows = released(1, [&](Team& team) { return first_rows(codes, n, team); });
    return give(rows);
  });
  module.def("group_rows", [](const py::array& group_array, const py::array& offset_array) {
    const auto group = view<Index>(group_array);
    const auto offsets = view<Count>(offset_array);
    auto rows = released(1, [&](Team& team) { return group_rows(group, offsets, team); });
    return give(rows);
  });
  module.def("sort_groups", [](py::array_t<Count, py::array::c_style> rows, const py::array& offset_array,
                               const py::array& key_array, int threads) {
    const std::span<Count> members(rows.mutable_data(), rows.size());
    const auto offsets = view<Count>(offset_array), key = view<Count>(key_array);
    released(threads, [&](Team& team) { sort_groups(members, offsets, key, team); });
    return rows;
  });
  module.def("search_groups", [](const py::array& firsts, const py::array& keys, const py::array& groups,
                                 const py::array& values, int threads) {
    const auto first = view<Index>(firsts), group = view<Index>(groups);
    const auto sorted = view<double>(keys), value = view<double>(values);
    auto places = released(threads, [&](Team& team) { return search_groups(first, sorted, group, value, team); });
    return give(places);
  });
  module.def("find_outcomes",
             [](const py::tuple& model, const py::array& pairs, const py::array& targets, int threads) {
               const Table table = table_of(model);
               const auto pair = view<Index>(pairs), target = view<Index>(targets);
               auto places = released(threads, [&](Team& team) { return find_outcomes(table, pair, target, team); });
               return give(places);
             });
  module.def("find_pairs", [](const py::tuple& model, const py::array& states, const py::array& actions, int threads) {
    const Table table = table_of(model);
    const auto state = view<Index>(states), action = view<Index>(actions);
    auto pairs = released(threads, [&](Team& team) { return find_pairs(table, state, action, team); });
    return give(pairs);
  });
}

}  // namespace prl::bindings
