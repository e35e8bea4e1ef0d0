/**
 * Loads both extensions with a context that has the abilities of the newest OMPs, as their manual describes
 * them. `/later EVENT` sends one of their events. What is asked of them goes into `$HOME/later.jsonl`.
 */

import { appendFileSync, existsSync } from "node:fs";
import tasks from "../../extension/index.ts";
import workers from "../../extension/workers.ts";

const note = (fact) => appendFileSync(`${process.env.HOME}/later.jsonl`, `${JSON.stringify(fact)}\n`);
const extended = (object, more) => new Proxy(object, { get: (it, name) => more[name] ?? bound(it, name) });
const bound = (it, name) => (typeof it[name] === "function" ? it[name].bind(it) : it[name]);

function later(ctx, more = {}) {
  const plan = existsSync(`${process.env.HOME}/planning`) ? "active" : "inactive";
  const ui = extended(ctx.ui, { openTerminal: async (request) => note(request) });
  return extended(ctx, { ui, sessionModes: { getState: () => ({ plan }) }, ...more });
}

export default async function (host) {
  const handlers = [];
  const laterHost = extended(host, {
    on(event, handler) {
      handlers.push({ event, handler });
      host.on(event, handler);
    },
    registerTool(tool) {
      const execute = (id, args, signal, onUpdate, ctx) => {
        note({ tool: tool.name, targets: tool.approvalCacheTargets?.(args) });
        return tool.execute(id, args, signal, onUpdate, later(ctx));
      };
      host.registerTool({ ...tool, execute });
    },
  });
  await tasks(laterHost);
  await workers(laterHost);

  host.registerCommand("later", {
    async handler(name, ctx) {
      for (const { event, handler } of handlers) {
        if (event === name) note({ event, result: (await handler({}, later(ctx, { mode: "tui" }))) ?? null });
      }
    },
  });
}
