/** Inside a Worker: tells its host how the agent is, and carries out its orders. */

import { setTimeout as sleep } from "node:timers/promises";
import { call, callerOf, load, toolResult } from "./addon.ts";
import { type Calls, followCalls } from "./calls.ts";
import { ENTERING } from "./delivery.ts";
import { type Context, guarded, type Host, type HostEvent, isOmp, shared, type ToolResult } from "./host.ts";

const PULSE_MS = 250;

type Order = { prompt: string } | "abort" | "exit" | null;

/** There is one for the process, however often the host loads the extension. */
interface Agent {
  /** The session in the window. A subagent's is not it. */
  main?: { host: Host; ctx: Context };
  turns: number;
  /** Whether a turn has begun and not settled. A retry or a continuation is the same turn. */
  unsettled: boolean;
  pulses: Promise<void>;
  calls: Calls;
  /** Of all its sessions together. */
  usage: { inputTokens: number; cachedTokens: number; outputTokens: number; cost: number };
  /** The error that the main session's last model call ended in. */
  error?: string | undefined;
}

const agent: Agent = shared("agent", () => ({
  turns: 0,
  unsettled: false,
  pulses: Promise.resolve(),
  calls: { running: new Map(), asking: new Map(), ended: [] },
  usage: { inputTokens: 0, cachedTokens: 0, outputTokens: 0, cost: 0 },
}));

/** Returns what `worker_report` must be run through. */
export function serveController(host: Host) {
  function enter(_: unknown, ctx: Context): void {
    if (!ctx.hasUI) return;
    if (!agent.main) void beat();
    agent.main = { host, ctx };
    agent.unsettled = false;
  }

  for (const event of ENTERING) host.on(event, enter);
  followCalls(host, agent.calls);
  host.on("agent_start", (_, ctx) => {
    if (!ctx.hasUI || agent.unsettled) return;
    agent.turns++;
    agent.unsettled = true;
    agent.error = undefined;
  });
  host.on("message_end", noteModelCall);
  host.on(isOmp(host) ? "agent_end" : "agent_settled", ({ willContinue }, ctx) => {
    if (ctx.hasUI && !willContinue) agent.unsettled = false;
  });
  host.on("auto_retry_end", ({ success }, ctx) => {
    if (ctx.hasUI && !success) agent.unsettled = false;
  });

  return async (ctx: Context, report: () => Promise<ToolResult>): Promise<ToolResult> => {
    if (!ctx.hasUI) {
      const text = ["FORBIDDEN: Only a Worker's main agent reports to its controller."];
      return toolResult({ text, details: { code: "FORBIDDEN" }, isError: true });
    }
    // The host must hear of the turn before it hears of the turn's report.
    await pulse();
    return report();
  };
}

function noteModelCall({ message }: HostEvent, ctx: Context): void {
  if (message?.role !== "assistant") return;
  const { input, cacheWrite, cacheRead, output, cost } = message.usage ?? {};
  // A pulse with a count that the addon can't read would be lost whole.
  const count = (tokens = 0): number => Math.max(0, Math.round(tokens) || 0);
  agent.usage.inputTokens += count(input) + count(cacheWrite);
  agent.usage.cachedTokens += count(cacheRead);
  agent.usage.outputTokens += count(output);
  agent.usage.cost += cost?.total || 0;
  if (!ctx.hasUI) return;
  agent.error = message.stopReason === "error" ? (message.errorMessage ?? "No cause was given.") : undefined;
}

async function beat(): Promise<never> {
  for (;;) {
    await sleep(PULSE_MS, undefined, { ref: false });
    await pulse();
  }
}

function pulse(): Promise<void> {
  agent.pulses = agent.pulses.then(() => guarded(exchange));
  return agent.pulses;
}

async function exchange(): Promise<void> {
  if (!agent.main) return;
  const { host, ctx } = agent.main;
  const addon = await load(host, () => {});
  const model = { provider: ctx.model?.provider, modelId: ctx.model?.id, thinkingLevel: host.getThinkingLevel() };
  const [calls, [approval]] = [agent.calls.ended.splice(0), agent.calls.asking];
  const { turns, usage } = agent;
  const busy = agent.unsettled || !ctx.isIdle();
  const pulse = { turns, busy, model, calls, approval, usage, error: agent.error?.toWellFormed() };
  const order = await call<Order>(host, addon, callerOf(ctx), { pulse });

  if (order === "abort" || order === "exit") {
    ctx.abort();
    agent.unsettled = false;
    if (order === "exit") ctx.shutdown();
  } else if (order) {
    host.sendUserMessage(order.prompt, { attribution: "agent" });
    // An abort that came before the turn has begun would miss it.
    for (let waited = 0; waited < 5000 && agent.turns === pulse.turns; waited += 20) await sleep(20);
  }
}
