/** Follows the host from session to session, and brings each one a feed's pushes and its status bar. */

import { setTimeout as sleep } from "node:timers/promises";
import { call, callerOf, load, loader, type Message } from "./addon.ts";
import { type Context, type CustomMessage, type Entry, guarded, type Host, isOmp, pin } from "./host.ts";

/** How soon a poll that has failed is tried again. */
const RETRY_MS = 500;

/** The events by which the host opens a session, or comes back to one. */
export const ENTERING = ["session_start", "session_switch", "session_branch", "session_clear"];

/** The results of Tasks, or the key events of Workers. */
export interface Feed {
  name: "tasks" | "workers";
  /** The type of its pushes, and the key of its status bar. */
  customType: string;
  statusKey: string;
  /** The ids of the messages that an entry of the history holds. */
  idsIn(entry: Entry): string[];
  /** Whether the session may be owed something from before. Only then is the addon loaded for it. */
  mayBeOwed(ctx: Context): boolean;
  /** Whether the session is told anything at all. */
  concerns(ctx: Context): boolean;
}

/** The status bar, and what waits for the person. */
interface Displayed {
  status: string | null;
  alert: string | null;
}

interface News extends Displayed {
  pushes: Message[];
  againIn: number | null;
}

/** Returns the function that polls now. */
export function deliver(host: Host, feed: Feed): () => Promise<void> {
  let current: Context | undefined;
  let displayed: Displayed | undefined;
  let timer: NodeJS.Timeout | undefined;
  let queue: Promise<void> = Promise.resolve();

  /** Calls run one after another, so that an old status never overwrites a newer one. */
  function inTurn(work: () => Promise<void>): Promise<void> {
    queue = queue.then(() => guarded(work));
    return queue;
  }

  const refresh = (betweenTurns = false): Promise<void> => inTurn(() => poll(betweenTurns));
  const seen = (ctx: Context): string[] => ctx.sessionManager.getEntries().flatMap(feed.idsIn);

  async function poll(betweenTurns: boolean): Promise<void> {
    const ctx = current;
    const addon = loader.loaded;
    clearTimeout(timer);
    if (!ctx || !addon) return;
    if (!feed.concerns(ctx)) return display(ctx, { status: null, alert: null });

    // Set before the call, so that one which fails is tried again.
    timer = setTimeout(refresh, RETRY_MS).unref();
    const caller = callerOf(ctx);
    const poll = { feed: feed.name, seen: seen(ctx), receptive: betweenTurns || ctx.isIdle() };
    const news = await call<News | null>(host, addon, caller, { poll });
    if (!news) return;
    clearTimeout(timer);
    if (news.againIn !== null) timer = setTimeout(refresh, news.againIn).unref();

    // A push after `/new` would land in the new conversation.
    const session = (): Context | undefined =>
      current?.sessionManager.getSessionId() === caller.session ? current : undefined;
    if (session()) display(ctx, news);
    for (const { text, details } of news.pushes) {
      if (!session()) return;
      const message = { customType: feed.customType, content: text.join("\n"), display: true, details };
      await push(host, message, session, (ctx) => feed.idsIn(message).every((id) => seen(ctx).includes(id)));
    }
  }

  function display(ctx: Context, { status, alert }: Displayed): void {
    if (status !== displayed?.status) ctx.ui.setStatus(feed.statusKey, status ?? undefined);
    if (alert !== displayed?.alert) pin(ctx, feed.statusKey, alert ?? undefined);
    displayed = { status, alert };
  }

  function enter(_: unknown, ctx: Context): void {
    const caller = callerOf(ctx);
    current = ctx;
    // The host may have cleared them.
    displayed = undefined;
    void inTurn(async () => {
      if (feed.mayBeOwed(ctx)) await load(host, () => {});
      // The host dropped the messages that were waiting when it last left this session.
      if (loader.loaded) await call(host, loader.loaded, caller, { reenter: feed.name });
    });
    void refresh();
  }

  for (const event of ENTERING) host.on(event, enter);
  // A turn must not wait in line behind a build of the addon.
  host.on("turn_end", () => loader.loaded && refresh(true));
  host.on("agent_end", () => void refresh(true));
  host.on("session_shutdown", () => {
    current = undefined;
    clearTimeout(timer);
  });
  return () => refresh();
}

/**
 * Gives the model a message without interrupting it, and starts a turn if it is idle. `landed` says whether
 * the session's history has it, and `session` gives its context for as long as that session is the current one.
 *
 * An idle host takes a moment to start the turn, and drops a message that meets another turn's start. So this
 * returns only once the next push is safe, and repeats a lost message once.
 */
async function push(
  host: Host,
  message: CustomMessage,
  session: () => Context | undefined,
  landed: (ctx: Context) => boolean,
): Promise<void> {
  const send = (): void =>
    host.sendMessage(message, isOmp(host) ? { deliverAs: "aside" } : { deliverAs: "steer", triggerTurn: true });
  const missing = (): Context | undefined => [session()].find((ctx) => ctx && !landed(ctx));

  send();
  for (let waited = 0; waited < 2000 && missing()?.isIdle(); waited += 20) await sleep(20);
  void guarded(async () => {
    for (let idleSeconds = 0; missing(); idleSeconds = missing()?.isIdle() ? idleSeconds + 1 : 0) {
      if (idleSeconds === 3) return send();
      await sleep(1000, undefined, { ref: false });
    }
  });
}
