// The table of functions, each share with its 95% interval.
//
//   table = new cst.FunctionTable(element, {onPick(function id or null), onSort(column)})
//   table.show(selection, {sort, picked, only: Set of function ids})
// `sort` is self, total, samples, name or module; a "-" before it reverses the order.

cst.FunctionTable = class {
  static PAGE = 50;
  static COLUMNS = new Map([
    ["self", ["Self", (row) => -row.self]],
    ["total", ["Total", (row) => -row.total]],
    ["samples", ["Samples", (row) => -row.selfSamples]],
    ["name", ["Function", (row) => row.function.name]],
    ["module", ["Module", (row) => cst.format.basename(row.function.module)]],
  ]);

  constructor(element, { onPick = () => {}, onSort = () => {} } = {}) {
    Object.assign(this, { onPick, onSort, limit: cst.FunctionTable.PAGE });
    this.element = element.appendChild(cst.element("div", { class: "cst-table" }));
  }

  show(selection, { sort = "self", picked = null, only = null } = {}) {
    if (selection !== this.selection) this.functions = selection.functions();
    Object.assign(this, { selection, sort, picked, only });
    this.#render();
  }

  #render() {
    const { element } = cst, { COLUMNS, PAGE } = cst.FunctionTable;
    const [, key] = COLUMNS.get(this.sort.replace("-", "")) ?? COLUMNS.get("self");
    const sign = this.sort.startsWith("-") ? -1 : 1;
    const rows = this.functions.filter((row) => !this.only || this.only.has(row.function.id))
      .map((row) => [key(row), row])
      .sort(([a, first], [b, second]) => sign * ((a > b) - (a < b)) || second.total - first.total);
    const focused = this.element.querySelector(":focus")?.dataset.key;
    this.element.replaceChildren(element("table", {},
      element("thead", {}, element("tr", {}, ...[...COLUMNS].map((each) => this.#heading(...each)))),
      element("tbody", {}, ...rows.slice(0, this.limit).map(([, row]) => this.#row(row)))));
    if (rows.length > this.limit) {
      const onclick = () => { this.limit += 4 * PAGE; this.#render(); };
      this.element.append(element("button", { class: "cst-more", "data-key": "more", onclick },
        `Show more of the other ${cst.format.count(rows.length - this.limit)}`));
    }
    this.element.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
  }

  #heading(column, [label]) {
    const onclick = () => {
      this.sort = this.sort === column ? `-${column}` : column;
      this.#render();
      this.onSort(this.sort);
    };
    const rising = ["name", "module"].includes(column) !== this.sort.startsWith("-");
    const order = this.sort.replace("-", "") !== column ? "none" : rising ? "ascending" : "descending";
    return cst.element("th", { class: `cst-${column}`, "aria-sort": order },
      cst.element("button", { "data-key": column, onclick }, label));
  }

  #row({ function: { id, name, module, kind }, self, total, selfSamples, ...row }) {
    const { element, format } = cst;
    const onclick = () => {
      this.picked = this.picked === id ? null : id;
      this.#render();
      this.onPick(this.picked);
    };
    return element("tr", { class: `cst-${kind}`, "aria-selected": id === this.picked, onclick },
      this.#shareCell("self", self, row.selfVariance),
      this.#shareCell("total", total, row.totalVariance),
      element("td", { class: "cst-samples" }, format.count(selfSamples)),
      element("td", { class: "cst-name", title: name }, element("button", { "data-key": id }, name)),
      element("td", { class: "cst-module", title: module }, format.basename(module)));
  }

  // A bar for the share, with a whisker for its interval.
  #shareCell(column, weight, variance) {
    const { element, format } = cst, share = this.selection.share(weight, variance);
    const bar = element("span", { class: "cst-bar" });
    for (const [key, value] of Object.entries(share)) bar.style.setProperty(`--${key}`, value);
    const title = `${this.selection.profile.weightText(weight)}; 95% interval ` +
      `${format.percent(share.low)} to ${format.percent(share.high)}`;
    return element("td", { class: `cst-${column}`, title },
      element("b", {}, format.percent(share.value)), element("small", {}, format.margin(share)), bar);
  }
};
