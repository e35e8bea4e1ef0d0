/** Brings a session the results of its Tasks, and tells the addon when sessions close. */

import { call, callerOf, loader } from "./addon.ts";
import { deliver, ENTERING } from "./delivery.ts";
import { type Entry, guarded, type Host, shared } from "./host.ts";

export const RESULT = "freebuff-result";

/** The hosts that have a session open. The process is closing when the last of them does. */
const open: Set<Host> = shared("hosts", () => new Set());

/** Returns the function that looks for news now. */
export function followSessions(host: Host): () => Promise<void> {
  const sessions = new Set<string>();
  const refresh = deliver(host, {
    name: "tasks",
    customType: RESULT,
    statusKey: "freebuff",
    idsIn: endedTasks,
    mayBeOwed: (ctx) => ctx.sessionManager.getEntries().some(callsRun),
    // The status bar is about the whole machine.
    concerns: () => true,
  });

  for (const event of ENTERING) {
    host.on(event, (_, ctx) => {
      sessions.add(ctx.sessionManager.getSessionId());
      open.add(host);
      loader.listeners.add(refresh);
    });
  }
  host.on("session_shutdown", ({ reason }, ctx) =>
    guarded(async () => {
      open.delete(host);
      loader.listeners.delete(refresh);
      // Pi closes a session in order to open another, where OMP switches.
      if (["new", "resume", "fork", "reload"].includes(reason ?? "")) return;
      if (open.size === 0) loader.building.abort();
      const leave = { sessions: [...sessions], last: open.size === 0 };
      if (loader.loaded) await call(host, loader.loaded, callerOf(ctx), { leave });
    }),
  );
  return refresh;
}

/** The Task whose result an entry holds, as a push or as a tool's result. */
function endedTasks(entry: Entry): string[] {
  const ours = entry.customType === RESULT || entry.message?.toolName?.startsWith("freebuff_");
  const details = ours && ((entry.message ?? entry).details as { final?: boolean; taskId?: string } | undefined);
  return details && details.final === true && details.taskId ? [details.taskId] : [];
}

function callsRun({ message }: Entry): boolean {
  const blocks: { name?: string }[] = Array.isArray(message?.content) ? message.content : [];
  return blocks.some((block) => block.name === "freebuff_run");
}
