/** Brings a session the key events of its Workers, and their status bar. */

import { call, callerOf, load, loader, type Message } from "./addon.ts";
import { type Context, guarded, type Host, push } from "./host.ts";

export const EVENT = "pi-terminal-worker:event";
/** The entry that marks a session as a controller, for when it is resumed. */
const MARK = "pi-terminal-worker:controller";
const POLL_MS = 500;

interface News {
  status: string | null;
  pushes: Message[];
  expecting: boolean;
}

/** Returns what a controller's tool must be run through. */
export function followWorkers(host: Host) {
  let current: Context | undefined;
  let timer: NodeJS.Timeout | undefined;
  let polls: Promise<void> = Promise.resolve();

  /** Polls run one after another, so that an old status never overwrites a newer one. */
  function refresh(betweenTurns = false): Promise<void> {
    polls = polls.then(() => guarded(() => poll(betweenTurns)));
    return polls;
  }

  async function poll(betweenTurns: boolean): Promise<void> {
    const [ctx, addon] = [current, loader.loaded];
    clearTimeout(timer);
    if (!ctx || !addon || !isController(ctx)) return ctx?.ui.setStatus("workers", undefined);
    timer = setTimeout(refresh, POLL_MS).unref();
    const caller = callerOf(ctx);
    const poll = { seen: seen(ctx), receptive: betweenTurns || ctx.isIdle() };
    const news = await call<News | null>(host, addon, caller, { workers: { poll } });
    if (!news) return;
    if (!news.expecting) clearTimeout(timer);

    // A push after `/new` would land in the new conversation.
    const session = (): Context | undefined =>
      [current].find((it) => it?.sessionManager.getSessionId() === caller.session);
    session()?.ui.setStatus("workers", news.status ?? undefined);
    for (const { text, details } of news.pushes) {
      if (!session()) return;
      const message = { customType: EVENT, content: text.join("\n"), display: true, details };
      await push(host, message, session, (ctx) => seen(ctx).includes(eventId(details)));
    }
  }

  function enter(_: unknown, ctx: Context): void {
    const wasPolling = current !== undefined && timer !== undefined;
    current = ctx;
    if (!isController(ctx)) return void (wasPolling && refresh());
    const caller = callerOf(ctx);
    // The host dropped the messages that were waiting when it last left this session.
    const suspend = async () => call(host, await load(host, () => {}), caller, { workers: { suspend: {} } });
    polls = polls.then(() => guarded(suspend));
    void refresh();
  }

  for (const event of ["session_start", "session_switch", "session_branch"]) host.on(event, enter);
  host.on("turn_end", () => timer && refresh(true));
  host.on("agent_end", () => void (timer && refresh(true)));
  host.on("session_shutdown", () => {
    current = undefined;
    clearTimeout(timer);
  });

  return async <Result>(starts: boolean, ctx: Context, run: () => Promise<Result>): Promise<Result> => {
    if (starts && !isController(ctx)) host.appendEntry(MARK);
    const result = await run();
    void refresh();
    return result;
  };
}

function isController(ctx: Context): boolean {
  return ctx.sessionManager.getEntries().some((entry) => entry.customType === MARK);
}

function seen(ctx: Context): string[] {
  const pushes = ctx.sessionManager.getEntries().filter((entry) => entry.customType === EVENT);
  return pushes.map((entry) => eventId(entry.details));
}

function eventId(details: unknown): string {
  return (details as { eventId?: string } | undefined)?.eventId ?? "";
}
