// One function's numbers. Nothing here touches the page.
//
// The JSON has name, module, samples, weight, and:
//   instructions  {address, text, target (an index, or null), fallsThrough, beginsBlock, samples,
//                  weight, loop, places, reasons, unexplained, cycles}; `places` are
//                  [function, file, line], outermost first, then what was inlined
//   loops         {header, first, depth, samples, weight}
//   verdicts      {loop, kind, summary, weight, reasons}; null without --why
//   source        [file, line, text or null], the lines with code and a few around them
// A reason is {kind, source, culprit (an address), evidence, advice}.
//
//   code = new cst.Code(json)     the same fields, and:
//     .lines                      [{file, line, text, functions, own, all, instructions}], in order.
//                                 `all` counts what was inlined at the line, and `own` does not
//     .jumps                      [{from, to, back, lane}]; shorter jumps get lower lanes
//     .at(address), .holds(name of a function)
// Each instruction gains .index and .lines, which are those of its places.

cst.Code = class {
  constructor(json) {
    Object.assign(this, json);
    this.lines = this.#gatherLines();
    this.jumps = this.#layOutJumps();
  }

  at(address) {
    return this.instructions.find((each) => each.address === address);
  }

  holds(name) {
    return this.instructions.some(({ places }) => places.some(([holder]) => holder === name));
  }

  #gatherLines() {
    const amount = () => ({ samples: 0, weight: 0 });
    const add = (sum, { samples, weight }) => { sum.samples += samples; sum.weight += weight; };
    const lines = new Map(this.source.map(([file, line, text]) => [`${line} ${file}`,
      { file, line, text, functions: new Set(), own: amount(), all: amount(), instructions: [] }]));
    this.instructions.forEach((instruction, index) => {
      const found = instruction.places.map(([, file, line]) => lines.get(`${line} ${file}`));
      found.forEach((line, depth) => line?.functions.add(instruction.places[depth][0]));
      Object.assign(instruction, { index, lines: found.filter(Boolean) });
      if (found.at(-1)) add(found.at(-1).own, instruction);
      for (const line of new Set(instruction.lines)) {
        add(line.all, instruction);
        line.instructions.push(instruction);
      }
    });
    const files = [...new Set(this.source.map(([file]) => file))];
    return [...lines.values()]
      .sort((a, b) => files.indexOf(a.file) - files.indexOf(b.file) || a.line - b.line);
  }

  #layOutJumps() {
    const taken = this.instructions.map(() => 0), LANES = 12; // a bit for each lane
    const jumps = this.instructions.filter(({ target }) => target !== null)
      .map(({ index: from, target: to }) => ({ from, to, back: to <= from }))
      .sort((a, b) => Math.abs(a.from - a.to) - Math.abs(b.from - b.to));
    for (const jump of jumps) {
      const first = Math.min(jump.from, jump.to), last = Math.max(jump.from, jump.to);
      let busy = 0;
      for (let i = first; i <= last; i++) busy |= taken[i];
      for (jump.lane = 0; jump.lane < LANES && busy >> jump.lane & 1;) jump.lane++;
      jump.crowded = jump.lane === LANES; // then it is drawn only while one of its ends is chosen
      for (let i = first; i <= last; i++) taken[i] |= 1 << jump.lane;
    }
    return jumps;
  }
};
