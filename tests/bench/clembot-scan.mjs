// Runs clembot-doorman's scanner over every key and string of the catalogs named, and prints how long that took.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const source = `${process.env.DOORMAN_NODE_MODULES}/clembot-doorman/doorman/src/injection.mjs`;
/** @type {{ scanText: (text: string) => unknown[] }} */
const { scanText } = await import(pathToFileURL(source).href);

/** @type {string[]} */
const strings = [];

/** @param {unknown} value */
function collect(value) {
  if (typeof value === "string") {
    strings.push(value);
  } else if (Array.isArray(value)) {
    value.forEach(collect);
  } else if (value !== null && typeof value === "object") {
    Object.entries(value).forEach(collect);
  }
}

for (const path of process.argv.slice(2)) {
  collect(JSON.parse(readFileSync(path, "utf8")));
}
const started = performance.now();
const hits = strings.reduce((count, text) => count + scanText(text).length, 0);
console.log(JSON.stringify({ strings: strings.length, hits, scan_ms: performance.now() - started }));
