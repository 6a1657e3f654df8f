// A profile's numbers. Nothing here touches the page but cst.profileIn.
//
// The JSON has title, headline, notes, weightIsTime, effectiveSamples, startNs, durationNs, sliceNs
// (0 without times), and:
//   functions  [name, module, kind] each
//   nodes      the call tree, three numbers a node: how far back its parent is, its function, and 1
//              if inlined. Node 0 is the root, and its children are threads
//   rows       the node in which each row of the C profile ends
//   cells      four numbers each: row, time slice, samples, weight
//   dispersions  only for elapsed time: each row's variance over its weight; 0 if it was measured
//
//   profile = new cst.Profile(json), or cst.profileIn(id of the element that holds it)
//     .functions                    [{id, name, module, kind, shade}]
//     .threads                      those of them that are threads
//     .matching(text)               the Set of function ids that match text or a regular expression
//     .select({thread, range, keep})  a function id; [first slice, end slice); row => boolean
//   selection
//     .samples, .weight
//     .share(weight, variance)      {value, low, high}, with the 95% interval. Elapsed time has one
//                                   only given the variance of a box or of a row of functions()
//     .weightUnder(ids)             of the stacks that hold any of these functions
//     .functions()                  [{function, self, total, selfSamples}]
//     .slices                       by slice, whatever the range: {weight, samples, kinds: {weight}}
//     .tree({inverted, mergeThreads})  the root box
//   box
//     .function, .inlined, .weight, .samples, .parent, .depth, .children (made when first read)

cst.profileIn = (id) => new cst.Profile(JSON.parse(document.getElementById(id).textContent));

cst.Profile = class {
  constructor(json) {
    const { functions, nodes, ...rest } = json, count = nodes.length / 3;
    Object.assign(this, rest);
    this.functions = functions.map(([name, module, kind], id) => {
      const hash = [...name].reduce((sum, each) => (sum * 31 + each.codePointAt(0)) % 65521, 0);
      return { id, name, module, kind, shade: kind === "thread" ? 0 : hash % 4 };
    });
    this.threads = this.functions.filter(({ kind }) => kind === "thread");
    for (const column of ["parent", "functionOf", "inlined", "threadOf", "firstChild", "sibling"])
      this[column] = new Int32Array(count);
    for (let node = 1; node < count; node++) {
      const parent = this.parent[node] = node - nodes[3 * node];
      this.functionOf[node] = nodes[3 * node + 1];
      this.inlined[node] = nodes[3 * node + 2];
      this.threadOf[node] = parent ? this.threadOf[parent] : this.functionOf[node];
      this.sibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.recursive = this.#findRecursion();
    this.sliceCount = this.sliceNs ? Math.ceil(this.durationNs / this.sliceNs) : 1;
    for (let i = 1; i < this.cells.length; i += 4)
      this.sliceCount = Math.max(this.sliceCount, this.cells[i] + 1);
    this.whole = this.select();
  }

  // Marks the nodes whose function is among their own callers. A walk without recursion, since a
  // stack may be deeper than JavaScript's; ~node stands for leaving it.
  #findRecursion() {
    const recursive = new Uint8Array(this.parent.length);
    const open = new Int32Array(this.functions.length);
    for (const pending = [0]; pending.length;) {
      const node = pending.pop();
      if (node < 0) {
        open[this.functionOf[~node]]--;
        continue;
      }
      recursive[node] = open[this.functionOf[node]]++ > 0;
      pending.push(~node);
      for (let child = this.firstChild[node]; child; child = this.sibling[child]) pending.push(child);
    }
    return recursive;
  }

  matching(text) {
    return cst.matching(this.functions, text);
  }

  select(filter = {}) {
    return new cst.Selection(this, filter);
  }

  weightText(weight) {
    return this.weightIsTime ? cst.format.duration(weight) : `${cst.format.count(weight)} events`;
  }
};

cst.Selection = class {
  constructor(profile, { thread = null, range = null, keep = null }) {
    const { cells, rows, parent } = profile;
    this.profile = profile;
    this.selfWeight = new Float64Array(parent.length);
    this.selfVariance = new Float64Array(parent.length);
    this.selfSamples = new Float64Array(parent.length);
    this.slices = Array.from({ length: profile.sliceCount },
      () => ({ weight: 0, samples: 0, kinds: {} }));
    for (let i = 0; i < cells.length; i += 4) {
      const node = rows[cells[i]], index = cells[i + 1];
      const samples = cells[i + 2], weight = cells[i + 3];
      if ((thread !== null && profile.threadOf[node] !== thread) || (keep && !keep(cells[i])))
        continue;
      const slice = this.slices[index], { kind } = profile.functions[profile.functionOf[node]];
      slice.samples += samples;
      slice.weight += weight;
      slice.kinds[kind] = (slice.kinds[kind] ?? 0) + weight;
      if (range && (index < range[0] || index >= range[1])) continue;
      this.selfSamples[node] += samples;
      this.selfVariance[node] += weight * (this.profile.dispersions?.[cells[i]] ?? 0);
      this.selfWeight[node] += weight;
    }
    this.totalWeight = this.selfWeight.slice();
    this.totalVariance = this.selfVariance.slice();
    this.totalSamples = this.selfSamples.slice();
    for (let node = parent.length - 1; node > 0; node--) {
      this.totalWeight[parent[node]] += this.totalWeight[node];
      this.totalVariance[parent[node]] += this.totalVariance[node];
      this.totalSamples[parent[node]] += this.totalSamples[node];
    }
    this.weight = this.totalWeight[0];
    this.samples = this.totalSamples[0];
  }

  // The Wilson interval of share.c. Weights are taken to vary here as they do in the whole profile.
  share(weight, variance = 0) {
    if (this.profile.dispersions && this.weight) {
      const value = weight / this.weight, reach = 1.959964 * Math.sqrt(variance) / this.weight;
      return { value, low: Math.max(0, value - reach), high: Math.min(1, value + reach) };
    }
    const samples = this.profile.effectiveSamples * this.samples / this.profile.whole.samples;
    if (!this.weight) return { value: 0, low: 0, high: 1 };
    const value = weight / this.weight, pull = 1.959964 ** 2 / samples;
    const centre = (value + pull / 2) / (1 + pull);
    const reach = Math.sqrt(pull * value * (1 - value) + pull * pull / 4) / (1 + pull);
    return { value, low: Math.max(0, centre - reach), high: Math.min(1, centre + reach) };
  }

  weightUnder(ids) {
    const { parent, functionOf } = this.profile, under = new Uint8Array(parent.length);
    let weight = 0;
    for (let node = 1; node < parent.length; node++) {
      under[node] = under[parent[node]] || ids.has(functionOf[node]);
      if (under[node]) weight += this.selfWeight[node];
    }
    return weight;
  }

  functions() {
    const { parent, functionOf, recursive, functions } = this.profile;
    const rows = functions.map((each) =>
      ({ function: each, self: 0, total: 0, selfSamples: 0, selfVariance: 0, totalVariance: 0 }));
    for (let node = 1; node < parent.length; node++) {
      const row = rows[functionOf[node]];
      row.self += this.selfWeight[node];
      row.selfSamples += this.selfSamples[node];
      row.selfVariance += this.selfVariance[node];
      if (recursive[node]) continue;
      row.total += this.totalWeight[node];
      row.totalVariance += this.totalVariance[node];
    }
    return rows.filter((row) => row.total && row.function.kind !== "thread");
  }

  tree({ inverted = false, mergeThreads = false } = {}) {
    const { parent, firstChild, sibling, functions } = this.profile;
    const { selfWeight, selfSamples, selfVariance, totalWeight, totalSamples, totalVariance } = this;
    const callees = (node, visit) => {
      for (let child = firstChild[node]; child; child = sibling[child]) {
        if (!totalSamples[child] && !totalWeight[child]) continue;
        if (mergeThreads && !node) callees(child, visit);
        else visit(child, totalWeight[child], totalSamples[child], totalVariance[child]);
      }
    };
    const callers = (node, visit, weight, samples, variance) => {
      if (!node) selfSamples.forEach((own, leaf) =>
        (own || selfWeight[leaf]) && visit(leaf, selfWeight[leaf], own, selfVariance[leaf]));
      else if (mergeThreads ? parent[parent[node]] : parent[node])
        visit(parent[node], weight, samples, variance);
    };
    const root = new cst.Box(this.profile, inverted ? callers : callees, functions[0], null);
    root.add(0, this.weight, this.samples);
    return root;
  }
};

// A box stands for some nodes of the call tree. `step` leads from one of those to the next ones, up
// or down. Only boxes that are wide enough to draw are ever opened, which keeps big profiles quick.
cst.Box = class {
  #profile; #step; #parts = []; #children = null;
  weight = 0; samples = 0; variance = 0; inlined = true;

  constructor(profile, step, boxFunction, parent) {
    this.#profile = profile;
    this.#step = step;
    this.function = boxFunction;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
  }

  add(node, weight, samples, variance = 0) {
    this.#parts.push(node, weight, samples, variance);
    this.variance += variance;
    this.weight += weight;
    this.samples += samples;
    this.inlined &&= this.#profile.inlined[node] === 1;
  }

  get children() {
    if (this.#children) return this.#children;
    const profile = this.#profile, parts = this.#parts, boxes = new Map();
    const visit = (node, weight, samples, variance) => {
      const id = profile.functionOf[node];
      if (!boxes.has(id)) boxes.set(id, new cst.Box(profile, this.#step, profile.functions[id], this));
      boxes.get(id).add(node, weight, samples, variance);
    };
    for (let i = 0; i < parts.length; i += 4)
      this.#step(parts[i], visit, parts[i + 1], parts[i + 2], parts[i + 3]);
    this.#parts = null;
    this.#children = [...boxes.values()].sort((a, b) => (a.function.name < b.function.name ? -1 : 1));
    return this.#children;
  }
};
