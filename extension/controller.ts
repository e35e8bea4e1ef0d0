/** Brings a session the key events of its Workers. */

import { deliver } from "./delivery.ts";
import type { Context, Entry, Host } from "./host.ts";

export const EVENT = "pi-terminal-worker:event";
/** The entry that marks a session as a controller, for when it is resumed. */
const MARK = "pi-terminal-worker:controller";

/** Returns what a controller's tool must be run through. */
export function followWorkers(host: Host) {
  /** `/clear` in a later OMP keeps the session, and may drop its mark. */
  const controllers = new Set<string>();
  const isController = (ctx: Context): boolean => controllers.has(ctx.sessionManager.getSessionId()) || isMarked(ctx);
  const refresh = deliver(host, {
    name: "workers",
    customType: EVENT,
    statusKey: "workers",
    idsIn: pushedEvents,
    mayBeOwed: isController,
    concerns: isController,
  });

  return async <Result>(starts: boolean, ctx: Context, run: () => Promise<Result>): Promise<Result> => {
    if (starts && !isMarked(ctx)) host.appendEntry(MARK);
    if (isMarked(ctx)) controllers.add(ctx.sessionManager.getSessionId());
    const result = await run();
    void refresh();
    return result;
  };
}

function isMarked(ctx: Context): boolean {
  return ctx.sessionManager.getEntries().some((entry) => entry.customType === MARK);
}

function pushedEvents({ customType, details }: Entry): string[] {
  const id = (details as { eventId?: string } | undefined)?.eventId;
  return customType === EVENT && id ? [id] : [];
}
