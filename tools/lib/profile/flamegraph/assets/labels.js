// A profile's labels, and sums by them. Nothing here touches the page.
//
// The JSON's `labels`, which is absent if no row has one, holds:
//   strings    keys and values
//   sets       a list for each distinct set: key, value, key, value... as indexes in strings
//   rows       the set of each row
//
// A choice is a list of [key, value]; null stands for "lacks the key". A row must have one of the
// values of every key that is named. One that no row has matches nothing.
//
//   profile.labels              null if there are none
//     .keys                     a Map by name of {name, values}. values[0] is null
//     .misses(choice)           by set: how many of the choice's keys it fails
//     .offers(selection, key)   by value: the weight there would be if it alone were chosen of that key
//     .breakdown(selection, key, ids)   a cst.Sum for each value in the selection, heaviest first,
//                               with .value, .under (a cst.Sum of the stacks that hold one of the
//                               functions) and .hottest(), the [function, cst.Sum] most often running

cst.Labels = class {
  constructor({ strings, sets, rows }) {
    Object.assign(this, { setOf: rows, setCount: sets.length });
    const keys = new Map();
    sets.forEach((pairs, set) => {
      for (let i = 0; i < pairs.length; i += 2) {
        const name = strings[pairs[i]], value = strings[pairs[i + 1]];
        if (!keys.has(name)) {
          keys.set(name,
            { name, values: [null], indexOf: new Map([[null, 0]]), inSet: new Int32Array(sets.length) });
        }
        const key = keys.get(name);
        if (!key.indexOf.has(value)) key.indexOf.set(value, key.values.push(value) - 1);
        key.inSet[set] = key.indexOf.get(value);
      }
    });
    this.keys = new Map([...keys].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  misses(choice) {
    const misses = new Uint32Array(this.setCount);
    for (const name of new Set(choice.map(([key]) => key))) {
      const key = this.keys.get(name) ?? { indexOf: new Map([[null, 0]]), inSet: [] };
      const wanted = new Set(choice.filter(([each]) => each === name)
        .map(([, value]) => key.indexOf.get(value)));
      for (let set = 0; set < misses.length; set++) misses[set] += !wanted.has(key.inSet[set] ?? 0);
    }
    return misses;
  }

  offers({ setWeight, filter }, key) {
    const misses = this.misses(filter.labels.filter(([name]) => name !== key.name));
    const weights = new Float64Array(key.values.length);
    for (let set = 0; set < misses.length; set++)
      if (!misses[set]) weights[key.inSet[set]] += setWeight[set];
    return weights;
  }

  breakdown(selection, key, ids) {
    const { profile, rowWeight, rowSamples } = selection, groups = [];
    const under = ids ? profile.nodesUnder(ids) : [];
    for (let row = 0; row < rowWeight.length; row++) {
      if (!rowWeight[row] && !rowSamples[row]) continue;
      const index = key.inSet[this.setOf[row]];
      const group = groups[index] ??= new cst.LabelGroup(selection, key.values[index]);
      group.rows.push(row);
      group.add(selection, row);
      if (under[profile.rows[row]]) group.under.add(selection, row);
    }
    return groups.filter(Boolean).sort((a, b) => b.weight - a.weight);
  }
};

cst.LabelGroup = class extends cst.Sum {
  rows = [];
  under = new cst.Sum();

  constructor(selection, value) {
    super();
    Object.assign(this, { selection, value });
  }

  hottest() {
    const { functions, functionOf, rows } = this.selection.profile, sums = new Map();
    for (const row of this.rows) {
      const leaf = functions[functionOf[rows[row]]];
      if (!sums.has(leaf)) sums.set(leaf, new cst.Sum());
      sums.get(leaf).add(this.selection, row);
    }
    return [...sums].reduce((best, each) => (each[1].weight > best[1].weight ? each : best));
  }
};
