/** The freebuff extension. Loading it registers tools and commands, and does nothing else. */

import { type Addon, call, callerOf, forward } from "./addon.ts";
import { type Output, show, withAddon } from "./command.ts";
import { type Context, guarded, type Host, inert, isTurnedOff, WARNING } from "./host.ts";
import { askBeforeLeaving } from "./leaving.ts";
import { approvals } from "./permissions.ts";
import { renderCall, renderers } from "./render.ts";
import { followSessions, RESULT } from "./session.ts";
import tools from "./tools.json" with { type: "json" };

const OUTPUT = "freebuff-output";
const COMMANDS =
  "setup run wait reply cancel diff undo apply discard restore show replay screen status tasks stats doctor stop resume forget".split(
    " ",
  );

export default async function freebuff(host: Host): Promise<void> {
  if (isTurnedOff("tasks")) return;
  const approvalOf = approvals(host);
  const { renderResult, renderPush, renderOutput } = await renderers(host);
  const refresh = followSessions(host);
  for (const tool of tools) {
    host.registerTool({
      ...tool,
      loadMode: "essential",
      intent: "omit",
      interruptible: tool.name === "freebuff_wait",
      // Tasks and undos from one batch of calls go in the batch's order.
      ...(tool.approval !== "read" &&
        tool.name !== "freebuff_cancel" && { concurrency: "exclusive", executionMode: "sequential" }),
      execute: forward(host, (args) => ({ task_tool: { name: tool.name, arguments: args } })),
      ...approvalOf(tool.name),
      renderCall: renderCall(tool.label),
      renderResult,
    });
  }

  host.registerCommand("freebuff", {
    description: `pi-freebuff: ${COMMANDS.join(", ")}`,
    getArgumentCompletions: (typed: string) =>
      COMMANDS.filter((name) => name.startsWith(typed) && name !== typed).map((name) => ({ value: name, label: name })),
    handler: (line: string, ctx: Context) => command(ctx, line),
  });
  host.registerCommand("freebuff-doctor", {
    description: "Check pi-freebuff against the installed freebuff",
    handler: (line: string, ctx: Context) => command(ctx, `doctor ${line}`),
  });

  host.registerMessageRenderer(RESULT, renderPush);
  host.registerMessageRenderer(OUTPUT, renderOutput);
  host.on("input", (_, ctx) => void (ctx.mode === "tui" && ctx.ui.setWidget(WARNING, undefined)));
  askBeforeLeaving(host);

  async function command(ctx: Context, line: string): Promise<void> {
    const shown = execute(ctx, line);
    // These can take minutes, in which the person goes on typing.
    if (ctx.hasUI && /^\s*(wait|reply)\b/.test(line)) void guarded(() => shown);
    else await shown;
  }

  async function execute(ctx: Context, line: string): Promise<void> {
    const { session } = callerOf(ctx);
    const output = await withAddon(host, ctx, (addon) => run(host, ctx, addon, line), withInstallAdvice);
    // The command may have started or ended a Task in another process.
    void refresh();
    // It may wait for the agent's turn to end, and what comes next must not.
    void guarded(() => show(host, ctx, session, OUTPUT, output));
    if (output.next) await command(ctx, output.next);
  }
}

async function run(host: Host, ctx: Context, addon: Addon, line: string): Promise<Output> {
  if (line.trim() !== "setup") return call<Output>(host, addon, callerOf(ctx), { command: line }, { asks: ctx });
  const found = await call<string>(host, addon, callerOf(ctx), { setup: {} });
  return { text: inert(`pi-freebuff is ready.\nCLI:      ${addon.cli}\nfreebuff: ${found}`) };
}

async function withInstallAdvice(failure: string): Promise<string> {
  const installed = await (await import("./native.ts")).onPath("freebuff");
  return installed ? failure : `${failure}\nfreebuff was not found. Install it with \`npm install -g freebuff\`.`;
}
