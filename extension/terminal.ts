/** Shows a Worker that has no window of its own, where a later OMP can open a terminal. */

import type { Context, ToolResult } from "./host.ts";

/** The multiplexers that run a command with no shell, by the variable that each sets. tmux needs no help. */
const MULTIPLEXERS = { ZELLIJ: "zellij", HERDR_PANE_ID: "herdr" };
/** The new terminal has the multiplexer's variables, and must find the same log. */
const LEADING_TO_LOG = ["PI_FREEBUFF_RUNNER_JSON", "XDG_DATA_HOME"];

/** The terminal is attached to the Worker, so closing it ends nothing. */
export async function showWorker(ctx: Context, cli: string, started: ToolResult): Promise<void> {
  const { workerId, window } = started.details as { workerId?: string; window?: string };
  const [, multiplexer] = Object.entries(MULTIPLEXERS).find(([variable]) => process.env[variable]) ?? [];
  if (!workerId || window !== "none" || !multiplexer) return;

  const variables = LEADING_TO_LOG.filter((name) => process.env[name]).map((name) => `${name}=${process.env[name]}`);
  const command = ["env", ...variables, cli, "workers", "attach", workerId];
  await ctx.ui.openTerminal?.({ multiplexer, placement: "window", command, cwd: ctx.cwd, focus: false });
}
