// Usage: node speedscope_import.js BUNDLE PROFILE. Prints the stacks that speedscope finds.
//
// The npm package is one bundle for browsers, with no exports. It is run as far as the statement
// that loads the importer, among stand-ins for the browser's objects.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

function loadImporter(bundle) {
  const source = fs.readFileSync(bundle, "utf8");
  const name = source.match(/\((\w+),\{importFromFileSystemDirectoryEntry:/)[1];
  const load = source.match(
    new RegExp(`var \\w+=Promise\\.resolve\\(\\)\\.then\\(\\(\\)=>(\\(\\w+\\(\\),${name}\\))\\)`));
  const anything = new Proxy(function () {}, {
    get: (_, key) => (key === Symbol.toPrimitive ? () => "" : anything),
    apply: () => anything,
    construct: () => anything,
  });
  const location = { hash: "", protocol: "file:" };
  const browser = { document: anything, matchMedia: anything, localStorage: {}, location,
                    navigator: { userAgent: "" }, console: anything, addEventListener: anything,
                    setTimeout, clearTimeout, TextDecoder, TextEncoder, Uint8Array, ArrayBuffer };
  browser.window = browser.self = browser;
  return vm.runInNewContext(`${source.slice(0, load.index)};return ${load[1]}})()`, browser);
}

async function main(bundle, file) {
  const bytes = new Uint8Array(fs.readFileSync(file));
  const group = await loadImporter(bundle).importProfilesFromArrayBuffer(
    path.basename(file), bytes.buffer);
  if (!group) throw new Error(`speedscope does not recognise ${file}`);
  const [profile] = group.profiles;
  const stacks = [];
  const visit = (node, names) => {
    if (node.getSelfWeight()) stacks.push([names, node.getSelfWeight()]);
    for (const child of node.children) visit(child, [...names, child.frame.name]);
  };
  visit(profile.getGroupedCalltreeRoot(), []);
  console.log(JSON.stringify({ unit: profile.getWeightUnit(), stacks }));
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(String(error));
  process.exitCode = 1;
});
