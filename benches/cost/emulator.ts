// The CPU seconds that a terminal emulator needs to parse an asciicast and flatten it four times a second.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [module, cast] = process.argv.slice(2);
const { Terminal } = await import(module);
const lines = readFileSync(cast, "utf8").trim().split("\n").slice(1);
const frames = lines.map((line) => JSON.parse(line));

async function measure(paced) {
  const terminal = new Terminal({ cols: 160, rows: 48, allowProposedApi: true, logLevel: "off" });
  const [before, began] = [process.cpuUsage(), performance.now()];
  let [flattenAt, characters] = [0, 0];
  for (const [at, , text] of frames) {
    if (paced && at * 1000 > performance.now() - began) await sleep(at * 1000 - (performance.now() - began));
    if (at < flattenAt) {
      terminal.write(text);
      continue;
    }
    await new Promise((resolve) => terminal.write(text, resolve));
    const { active } = terminal.buffer;
    for (let row = 0; row < 48; row++) characters += active.getLine(active.baseY + row).translateToString(true).length;
    flattenAt += 0.25;
  }
  if (characters === 0) throw new Error("nothing was drawn");
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

console.log(JSON.stringify({ paced: await measure(true), batch: await measure(false) }));
