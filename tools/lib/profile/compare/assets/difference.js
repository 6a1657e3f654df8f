// A comparison's numbers. Nothing here touches the page but cst.differenceIn.
//
// The JSON has title, headline, facts, notes, confidence (0.99), verdict ("different",
// "no-evidence" or "none"), totals ([before, after], if known) with totalUnit, and two lists that
// hold changes. A change is five values: the share before and after, the interval of after - before
// (null, null if none), and 1 if significant. A trend is that of difference_facts.h.
//   functions  [name, ...change of its own share, ...change with what it calls, their two trends]
//   boxes      [parent, index in functions, ...change, trend]. The first is box 1: 0 is the root
//
//   difference = new cst.Difference(json), or cst.differenceIn(id of the element that holds it)
//     .functions                [{id, name, self, total}]; the root is 0, and has neither change
//     .matching(text)           as for a profile
//     .tree("after" or "before", inverted)    the root box, for cst.FlameGraph; each box has a .change
//     .describe(change)         a tooltip's lines
//     .amounts(change)          "20 ms → 31 ms", or "" if the totals are not known
//   change
//     .before, .after, .size, .low, .high, .significant, .trend
//     .shade                    "same", or "grew" or "shrank" and 1 to 3: a colour of page.css

cst.differenceIn = (id) => new cst.Difference(JSON.parse(document.getElementById(id).textContent));

cst.Change = class {
  constructor([before, after, low, high, significant], trend = 0) {
    Object.assign(this, { before, after, low, high, significant, trend, size: after - before });
  }

  get shade() {
    return this.trend ? `${this.trend > 0 ? "grew" : "shrank"}${Math.abs(this.trend)}` : "same";
  }

  // In percentage points, with a sign. A small change has two decimals, unless its interval is wide.
  points(value = this.size) {
    const fine = Math.abs(this.size) < 0.01 && Math.max(-this.low, this.high) < 0.1;
    const digits = Math.abs(100 * value).toFixed(fine ? 2 : 1);
    return `${Number(digits) ? (value < 0 ? "−" : "+") : ""}${digits}`;
  }

  get interval() {
    return this.low === null ? "" : `${this.points(this.low)} to ${this.points(this.high)}`;
  }
};

cst.Difference = class {
  constructor({ functions, boxes, ...rest }) {
    Object.assign(this, rest);
    this.functions = [{ id: 0, name: "all" }, ...functions.map(([name, ...changes], index) =>
      ({ id: index + 1, name, self: new cst.Change(changes, changes[10]),
        total: new cst.Change(changes.slice(5), changes[11]) }))];
    this.boxes = [[0, -1, 1, 1, null, null, 0], ...boxes];
  }

  matching(text) {
    return cst.matching(this.functions, text);
  }

  tree(side, inverted = false) {
    const made = [];
    for (const [parentIndex, index, ...values] of this.boxes) {
      const change = new cst.Change(values, values[5]), parent = made[parentIndex] ?? null;
      const box = { function: this.functions[index + 1], change, weight: change[side], parent,
        depth: parent ? parent.depth + 1 : 0, children: [] };
      if (box.weight) parent?.children.push(box);
      made.push(box);
    }
    if (inverted) return this.#invert(made, side);
    for (const { children } of made) children.sort(cst.Difference.byName);
    return made[0];
  }

  static byName = (a, b) => (a.function.name < b.function.name ? -1 : 1);

  // Only the top row was tested: it has the functions' own shares. A box's callers are found when
  // they are first read, from its `stacks`, each of which is {box, before, after}.
  #invert([root, ...boxes], side) {
    const own = new Map(boxes.map((box) => [box, { box, before: box.change.before, after: box.change.after }]));
    for (const { parent, change } of boxes.filter((box) => box.parent !== root))
      for (const each of ["before", "after"]) own.get(parent)[each] -= change[each];
    const callers = (parent, stacks) => {
      const groups = new Map();
      for (const stack of stacks.filter(({ box }) => box !== root)) {
        if (!groups.has(stack.box.function)) groups.set(stack.box.function, []);
        groups.get(stack.box.function).push({ ...stack, box: stack.box.parent });
      }
      return [...groups].map(([target, group]) => boxOf(parent, target, group))
        .filter(({ weight }) => weight > 1e-6).sort(cst.Difference.byName);
    };
    const boxOf = (parent, target, stacks) => {
      const sum = (each) => Math.max(0, stacks.reduce((total, stack) => total + stack[each], 0));
      const change = !parent ? root.change : !parent.parent ? target.self :
        new cst.Change([sum("before"), sum("after"), null, null, 0]);
      // A server leaves thin boxes out, whose weight would otherwise pass for their callers' own.
      const scale = Math.min(1, change[side] / sum(side));
      let children;
      return { function: target, change, parent, weight: change[side], inverted: true,
        depth: parent ? parent.depth + 1 : 0,
        get children() {
          return children ??= callers(this, stacks.map((stack) => ({ ...stack, [side]: stack[side] * scale })));
        } };
    };
    return boxOf(null, root.function, [...own.values()]);
  }

  amounts({ before, after }) {
    const { totals, totalUnit } = this, { duration, bytes, count } = cst.format;
    const number = (value) => (value < 999.5 ? Number(value.toPrecision(3)) : count(value));
    const text = totalUnit?.startsWith("ns ") ? (ns) => (ns && ns < 1000 ? `${number(ns)} ns` : duration(ns)) :
      totalUnit?.startsWith("bytes ") ? bytes : number;
    return totals ? `${text(before * totals[0])} → ${text(after * totals[1])}` : "";
  }

  describe(change) {
    const { percent } = cst.format, { before, after } = change;
    const lines = [`${percent(before)} before, ${percent(after)} after: ${change.points()} points`];
    lines.push(change.low === null ? "Not tested" :
      `${100 * this.confidence}% interval ${change.interval}: ` +
      (change.significant ? "significant" : "no evidence of a change"));
    if (this.totals) lines.push(this.amounts(change) + ` ${this.totalUnit}`.replace(/^ (ns|bytes) /, " "));
    if (change.significant && !change.trend && change.low !== null)
      lines.push("Its share moved mostly because the total did");
    if (!before !== !after) lines.push(`Sampled only ${before ? "before" : "after"}`);
    return lines;
  }
};
