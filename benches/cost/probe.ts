// An OMP extension whose `/delays MS` reports how late each tick of a timer was during that time.

import { setTimeout as sleep } from "node:timers/promises";

const TICK = 5;

export default function probe(pi) {
  pi.registerCommand("delays", {
    async handler(duration, ctx) {
      const delays = [];
      for (const end = performance.now() + Number(duration); performance.now() < end; ) {
        const due = performance.now() + TICK;
        await sleep(TICK);
        delays.push(performance.now() - due);
      }
      ctx.ui.notify(JSON.stringify(delays), "info");
    },
  });
}
