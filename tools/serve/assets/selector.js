// Edits a selector's text (docs/reference/queries.md). Only the server decides whether it is valid.

cst.selector = {
  quote: (text) => `"${text.replace(/["\\]/g, "\\$&")}"`,
  unquote: (text) => (/^["']/.test(text) ? text.slice(1, -1).replace(/\\(["'\\])/g, "$1") : text),
  keyText: (key) => (/^[\w.-]+$/.test(key) ? key : cst.selector.quote(key)),

  // {metric, conditions: [{text, key, operator, value}]}
  split(query) {
    const [, metric = "", inside = query] =
      query.match(/^\s*([\w.:-]*)\s*(?:\{(.*?)\}?\s*)?$/s)?.map((part) => part ?? "") ?? [];
    const quoted = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/.source;
    const condition = new RegExp(`(${quoted}|[^\\s,=!<>]+)\\s*(=~|!~|[!<>]?=|[<>])\\s*(${quoted}|[^,]*)`, "gs");
    return { metric, conditions: [...inside.matchAll(condition)].map(([text, key, operator, value]) =>
      ({ text, key: this.unquote(key), operator, value: this.unquote(value.trim()) })) };
  },

  join: ({ metric, conditions }) =>
    metric + (conditions.length ? `{${conditions.map(({ text }) => text).join(",")}}` : ""),

  // With key="value" in place of its conditions on that key; null only removes them.
  with(query, key, value) {
    const { metric, conditions } = this.split(query);
    const added = value === null ? [] : [{ text: `${this.keyText(key)}=${this.quote(value)}` }];
    return this.join({ metric: metric || "cpu_nanoseconds",
      conditions: [...conditions.filter((each) => each.key !== key), ...added] });
  },

  // What could go at the caret, given /api/labels: [{label, text, caret, complete}].
  completions(query, caret, { metrics, labels }) {
    const head = query.slice(0, caret), tail = query.slice(caret);
    const close = head.includes("{") && !tail.includes("}") ? "}" : "";
    const offer = (names, typed, start, spell, rest, complete = false) => names
      .filter((name) => name.toLowerCase().includes(typed.toLowerCase())).map((label) => {
        const text = head.slice(0, start) + spell(label);
        return { label, text: text + rest, caret: text.length, complete };
      });
    const value = head.match(/([\w.-]+)\s*!?=(?!~)\s*("(?:\\.|[^"\\])*|[^",}]*)$/);
    if (value) {
      const values = Object.hasOwn(labels, value[1]) ? labels[value[1]] : [];
      const rest = tail.replace(value[2].startsWith('"') ? /^(?:\\.|[^"\\=])*"/ : /^[^,}]*/, "");
      return offer(values, value[2].replace(/^"/, ""), caret - value[2].length, this.quote,
        rest + close, true);
    }
    const [, opener, word] = head.match(/(^|[{,])\s*([\w.-]*)$/) ?? [];
    if (word === undefined) return [];
    const start = caret - word.length;
    const keys = offer(Object.keys(labels), word, start, (key) => `${this.keyText(key)}=`, tail + close);
    if (opener) return keys;
    return tail ? [] : [...offer(metrics, word, start, (metric) => `${metric}{`, "}"), ...keys];
  },
};
