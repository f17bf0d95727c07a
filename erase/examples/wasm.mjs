// Runs ILX files in the WebAssembly module of wasm.rs.
//
//   node wasm.mjs wasm.wasm FILE...           erases and runs each, and prints its output
//   node wasm.mjs wasm.wasm --check FILE...   runs each conformance fixture before and after both
//                                             erasures, and compares it with its opening comments
import { readFileSync } from "node:fs";

const [binary, ...words] = process.argv.slice(2);
const compiled = new WebAssembly.Module(readFileSync(binary));
const ERASURES = ["none", "classes", "pointers"];

function run(text, erasure) {
  const { memory, buffer, run } = new WebAssembly.Instance(compiled).exports;
  // Any call may replace the memory, so a view is made after the last.
  const view = (size) => {
    const address = buffer(size) >>> 0;
    return Buffer.from(memory.buffer, address, size);
  };
  text.copy(view(text.length));
  return view(run(ERASURES.indexOf(erasure))).toString();
}

// fixtures/conformance/README.md gives the format.
function expected(text) {
  const comments = text.toString().match(/^(\/\/.*\n)*/)[0];
  const values = (pattern) => [...comments.matchAll(pattern)].map((match) => `${match[1]}\n`);
  return [...values(/^\/\/ *out: ?(.*)/gm), ...values(/^\/\/ *((?:trap|refused): .*)/gm)].join("");
}

if (words[0] === "--check") {
  const files = words.slice(1);
  for (const file of files) {
    const text = readFileSync(file);
    for (const erasure of ERASURES) {
      const actual = run(text, erasure);
      if (actual !== expected(text)) {
        console.error(`${file}, with erasure ${erasure}, gave:\n${actual}`);
        process.exitCode = 1;
      }
    }
  }
  console.log(`checked ${files.length} fixtures`);
} else {
  for (const file of words) process.stdout.write(run(readFileSync(file), "classes"));
}
