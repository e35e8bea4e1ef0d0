/** The freebuff extension. Loading it registers tools and commands, and does nothing else. */

import { call, callerOf, forward, load } from "./addon.ts";
import { type Context, type Host, show, WARNING } from "./host.ts";
import { renderCall, renderOutput, renderPush, renderResult } from "./render.ts";
import { followSessions, RESULT } from "./session.ts";
import tools from "./tools.json" with { type: "json" };

const OUTPUT = "freebuff-output";
const COMMANDS = ["setup", "show", "replay", "screen", "status", "tasks", "doctor", "stop", "resume"];

export default function freebuff(host: Host): void {
  for (const tool of tools) {
    host.registerTool({
      ...tool,
      loadMode: "essential",
      intent: "omit",
      interruptible: tool.name === "freebuff_wait",
      // Tasks from one batch of calls are queued in the batch's order.
      ...(tool.name === "freebuff_run" && { concurrency: "exclusive", executionMode: "sequential" }),
      execute: forward(host, (args) => ({ tool: { name: tool.name, arguments: args } })),
      renderCall: renderCall(tool.label),
      renderResult,
    });
  }

  host.registerCommand("freebuff", {
    description: `pi-freebuff: ${COMMANDS.join(", ")}`,
    getArgumentCompletions: (typed: string) =>
      COMMANDS.filter((name) => name.startsWith(typed) && name !== typed).map((name) => ({ value: name, label: name })),
    handler: (line: string, ctx: Context) => command(host, ctx, line),
  });
  host.registerCommand("freebuff-doctor", {
    description: "Check pi-freebuff against the installed freebuff",
    handler: (line: string, ctx: Context) => command(host, ctx, `doctor ${line}`),
  });

  host.registerMessageRenderer(RESULT, renderPush("freebuff"));
  host.registerMessageRenderer(OUTPUT, renderOutput);
  host.on("input", (_, ctx) => void (ctx.mode === "tui" && ctx.ui.setWidget(WARNING, undefined)));
  followSessions(host);
}

async function command(host: Host, ctx: Context, line: string): Promise<void> {
  const words = [...line.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);
  const caller = callerOf(ctx);
  let content: string;
  try {
    const addon = await load(host, (progress) => ctx.ui.setStatus("freebuff-build", progress));
    content =
      words[0] === "setup"
        ? `pi-freebuff is ready.\nCLI:      ${addon.cli}\nfreebuff: ${await call(host, addon, caller, { setup: {} })}`
        : await call<string>(host, addon, caller, { command: words });
  } catch (error) {
    const installed = await (await import("./native.ts")).onPath("freebuff");
    const advice = installed ? "" : "\nfreebuff was not found. Install it with `npm install -g freebuff`.";
    content = `${error instanceof Error ? error.message : error}${advice}`;
  }
  ctx.ui.setStatus("freebuff-build", undefined);
  show(host, ctx, { customType: OUTPUT, content, display: true });
}
