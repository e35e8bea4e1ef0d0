/** The freebuff extension. Loading it registers tools and commands, and does nothing else. */

import { call, callerOf, forward, load } from "./addon.ts";
import { type Context, guarded, type Host, isTurnedOff, show, WARNING } from "./host.ts";
import { approvalDetails } from "./permissions.ts";
import { renderCall, renderOutput, renderPush, renderResult } from "./render.ts";
import { followSessions, RESULT } from "./session.ts";
import tools from "./tools.json" with { type: "json" };

/** What a command shows, and the command that follows it. */
interface Output {
  text: string;
  next: string | null;
}

const OUTPUT = "freebuff-output";
const COMMANDS =
  "setup run wait cancel diff undo apply discard restore show replay screen status tasks stats doctor stop resume forget".split(
    " ",
  );

export default function freebuff(host: Host): void {
  if (isTurnedOff("tasks")) return;
  const formatApprovalDetails = approvalDetails(host);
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
      formatApprovalDetails,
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
  const shown = execute(host, ctx, line);
  // A wait can take minutes, in which the person goes on typing.
  if (ctx.hasUI && /^\s*wait\b/.test(line)) void guarded(() => shown);
  else await shown;
}

async function execute(host: Host, ctx: Context, line: string): Promise<void> {
  const caller = callerOf(ctx);
  let output: Output;
  try {
    const addon = await load(host, (progress) => ctx.ui.setStatus("freebuff-build", progress));
    if (line.trim() === "setup") {
      const found = await call<string>(host, addon, caller, { setup: {} });
      output = { text: `pi-freebuff is ready.\nCLI:      ${addon.cli}\nfreebuff: ${found}`, next: null };
    } else {
      output = await call<Output>(host, addon, caller, { command: line }, { asks: ctx });
    }
  } catch (error) {
    const installed = await (await import("./native.ts")).onPath("freebuff");
    const advice = installed ? "" : "\nfreebuff was not found. Install it with `npm install -g freebuff`.";
    output = { text: `${error instanceof Error ? error.message : error}${advice}`, next: null };
  }
  ctx.ui.setStatus("freebuff-build", undefined);

  // After `/new`, a late result is for the person alone, and stays out of the new conversation.
  if (callerOf(ctx).session !== caller.session) ctx.ui.notify(output.text, "info");
  else show(host, ctx, { customType: OUTPUT, content: output.text, display: true });
  if (output.next) await command(host, ctx, output.next);
}
