/** Asks before an exit that would cancel Tasks, wherever the host lets an extension do that. */

import { loader } from "./addon.ts";
import { ask } from "./dialogs.ts";
import type { Context, Host } from "./host.ts";

/** OMP leaves anyway once a handler has taken 30 s. */
const PATIENCE_MS = 25_000;

export function askBeforeLeaving(host: Host): void {
  /** What the person has agreed to. A later OMP sends both of the events below for one `/exit`. */
  let agreed: string | undefined;

  async function stays(ctx: Context): Promise<boolean> {
    const facts = loader.loaded?.exports.beforeLeaving();
    if (!facts || facts === agreed || ctx.mode !== "tui") return false;
    const question = { facts, question: "Leave anyway?", ifUnanswered: null };
    if (!(await ask(ctx, question, AbortSignal.timeout(PATIENCE_MS)))) return true;
    agreed = facts;
    return false;
  }

  host.on("input", async ({ text = "" }, ctx) =>
    /^\/(exit|quit|q|restart)$/.test(text.trim()) && (await stays(ctx)) ? { handled: true } : undefined,
  );
  // Only this one also comes for Ctrl-D and Ctrl-C.
  host.on("session_before_shutdown", async (_, ctx) => ((await stays(ctx)) ? { cancel: true } : undefined));
}
