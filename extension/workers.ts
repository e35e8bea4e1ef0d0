/** The Workers extension. Outside a Worker, loading it registers tools and commands, and does nothing else. */

import { call, callerOf, forward, loader } from "./addon.ts";
import { serveController } from "./agent.ts";
import { type Output, show, withAddon } from "./command.ts";
import { EVENT, followWorkers } from "./controller.ts";
import { type Context, guarded, type Host, isTurnedOff } from "./host.ts";
import { approvals } from "./permissions.ts";
import { renderCall, renderers } from "./render.ts";
import { agentCommand, type NewWorker, obeyController } from "./rules.ts";
import { showWorker } from "./terminal.ts";
import tools from "./worker-tools.json" with { type: "json" };

const OUTPUT = "pi-terminal-worker:output";

type Execute = ReturnType<typeof forward>;

export default async function workers(host: Host): Promise<void> {
  const role = process.env.PI_TERMINAL_WORKER_ROLE;
  if (!role && isTurnedOff("workers")) return;
  const commands: Record<string, string> = { "worker-status": "Show the Workers, or one: [workerId]" };
  const approvalOf = approvals(host);
  const { renderResult, renderPush, renderOutput } = await renderers(host);

  /** `around` wraps the call. */
  function register(tool: { name: string; label: string }, around: (execute: Execute) => Execute, more = {}): void {
    const operation = async (args: NewWorker, ctx: Context) => {
      const agent = tool.name === "worker_start" ? await agentCommand(host, ctx, args) : undefined;
      return { worker_tool: { tool: { name: tool.name, arguments: args }, agent } };
    };
    host.registerTool({
      ...tool,
      ...more,
      intent: "omit",
      executionMode: "parallel",
      interruptible: tool.name === "worker_wait",
      execute: around(forward(host, operation)),
      ...approvalOf(tool.name),
      renderCall: renderCall(tool.label),
      renderResult,
    });
  }

  if (role !== "worker") {
    const supervising = followWorkers(host);
    for (const tool of tools.controller) {
      register(tool, (execute) => async (...args) => {
        const [ctx, starts] = [args[4], tool.name === "worker_start"];
        const result = await supervising(starts, ctx, () => execute(...args));
        // Without a terminal, the Worker goes on as it would in any other place.
        if (starts) await guarded(() => loader.loaded && showWorker(ctx, loader.loaded.cli, result));
        return result;
      });
    }
    commands["worker-stop"] = "Abort a Worker's turn: [workerId]";
    commands["worker-close"] = "Close a Worker, as abandoned unless you say so: [workerId] [accepted]";
    commands["worker-forget"] = "Stop supervising a Worker, and leave it running: [workerId]";
    host.registerMessageRenderer(EVENT, renderPush);
  }
  if (role) {
    // If this throws, the Worker is never ready, and so never gets its task.
    await obeyController(host);
    const reporting = serveController(host);
    // Every turn of a Worker ends in this tool, and no other agent has it.
    for (const tool of tools.worker) {
      register(
        tool,
        (execute) =>
          (...args) =>
            reporting(args[4], () => execute(...args)),
        { loadMode: "essential" },
      );
    }
    commands["worker-detach"] = "Take this agent out of its controller's hands";
    commands[role === "lead" ? "lead-status" : "worker-status"] = "Show how this agent stands with its controller";
  }

  for (const [name, description] of Object.entries(commands)) {
    host.registerCommand(name, {
      description,
      handler: (line: string, ctx: Context) => command(host, ctx, name, line),
    });
  }
  host.registerMessageRenderer(OUTPUT, renderOutput);
}

async function command(host: Host, ctx: Context, name: string, line: string): Promise<void> {
  const caller = callerOf(ctx);
  const operation = { worker_command: `${name} ${line}` };
  const output = await withAddon(host, ctx, (addon) => call<Output>(host, addon, caller, operation, { asks: ctx }));
  await show(host, ctx, caller.session, OUTPUT, output);
}
