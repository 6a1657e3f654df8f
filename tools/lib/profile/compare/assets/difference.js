// A comparison's numbers. Nothing here touches the page but cst.differenceIn.
//
// The JSON has title, headline, facts, notes, confidence (0.99), verdict ("different",
// "no-evidence" or "none"), and two lists that hold changes. A change is five values: the share
// before and after, the interval of after - before (null, null if none), and 1 if significant.
//   functions  [name, ...change of its own share, ...change of its share with what it calls]
//   boxes      [parent, index in functions, ...change]. The first is box 1, as box 0 is the root
//
//   difference = new cst.Difference(json), or cst.differenceIn(id of the element that holds it)
//     .functions                [{id, name, self, total}]; the root is 0, and has neither change
//     .matching(text)           as for a profile
//     .tree("after" or "before")    the root box, for cst.FlameGraph; each box has a .change
//     .describe(change)         a tooltip's lines
//   change
//     .before, .after, .size, .low, .high, .significant
//     .shade                    "same", or "grew" or "shrank" and 1 to 3: a colour of page.css

cst.differenceIn = (id) => new cst.Difference(JSON.parse(document.getElementById(id).textContent));

cst.Change = class {
  constructor([before, after, low, high, significant]) {
    Object.assign(this, { before, after, low, high, significant, size: after - before });
  }

  get shade() { // as in difference_svg.c
    const size = Math.abs(this.size), depth = 1 + (size >= 0.01) + (size >= 0.05);
    return this.significant ? `${this.size > 0 ? "grew" : "shrank"}${depth}` : "same";
  }

  // In percentage points, with a sign.
  points(value = this.size) {
    const digits = Math.abs(100 * value).toFixed(Math.abs(this.size) < 0.01 ? 2 : 1);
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
      ({ id: index + 1, name, self: new cst.Change(changes), total: new cst.Change(changes.slice(5)) }))];
    this.boxes = [[0, -1, 1, 1, null, null, 0], ...boxes];
  }

  matching(text) {
    return cst.matching(this.functions, text);
  }

  tree(side) {
    const made = [];
    for (const [parentIndex, index, ...values] of this.boxes) {
      const change = new cst.Change(values), parent = made[parentIndex] ?? null;
      const box = { function: this.functions[index + 1], change, weight: change[side], parent,
        depth: parent ? parent.depth + 1 : 0, children: [] };
      if (box.weight) parent?.children.push(box);
      made.push(box);
    }
    for (const { children } of made)
      children.sort((a, b) => (a.function.name < b.function.name ? -1 : 1));
    return made[0];
  }

  describe(change) {
    const { percent } = cst.format, { before, after } = change;
    const lines = [`${percent(before)} before, ${percent(after)} after: ${change.points()} points`];
    lines.push(change.low === null ? "Not tested" :
      `${100 * this.confidence}% interval ${change.interval}: ` +
      (change.significant ? "significant" : "no evidence of a change"));
    if (!before !== !after) lines.push(`Sampled only ${before ? "before" : "after"}`);
    return lines;
  }
};
