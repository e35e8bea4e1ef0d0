/** Follows the host from session to session, and brings each one its pushes and its status bar. */

import { call, callerOf, load, loader, type Message } from "./addon.ts";
import { type Context, type Entry, guarded, type Host, push, shared } from "./host.ts";

export const RESULT = "freebuff-result";

interface News {
  status: string | null;
  pushes: Message[];
}

/** The hosts that have a session open. The process is closing when the last of them does. */
const open: Set<Host> = shared("hosts", () => new Set());

export function followSessions(host: Host): void {
  const sessions = new Set<string>();
  let current: Context | undefined;
  let polls: Promise<void> = Promise.resolve();

  async function tell(caller: object, operation: object): Promise<void> {
    if (loader.loaded) await call(host, loader.loaded, caller, operation);
  }

  /** Polls run one after another, so that an old status never overwrites a newer one. */
  function refresh(betweenTurns = false): Promise<void> {
    polls = polls.then(() => guarded(() => poll(betweenTurns)));
    return polls;
  }

  async function poll(betweenTurns: boolean): Promise<void> {
    const [ctx, addon] = [current, loader.loaded];
    if (!ctx || !addon) return;
    const caller = callerOf(ctx);
    const seen = delivered(ctx);
    const news = await call<News>(host, addon, caller, { poll: { seen, receptive: betweenTurns || ctx.isIdle() } });

    // A push after `/new` would land in the new conversation.
    const session = (): Context | undefined =>
      [current].find((it) => it?.sessionManager.getSessionId() === caller.session);
    session()?.ui.setStatus("freebuff", news.status ?? undefined);
    for (const { text, details } of news.pushes) {
      if (!session()) return;
      const message = { customType: RESULT, content: text.join("\n"), display: true, details };
      await push(host, message, session, (ctx) => deliveredBy(message).every((id) => delivered(ctx).includes(id)));
    }
  }

  const nudged = (): Promise<void> => refresh();

  function enter(_: unknown, ctx: Context): void {
    const caller = callerOf(ctx);
    current = ctx;
    sessions.add(caller.session);
    open.add(host);
    loader.listeners.add(nudged);
    // The host dropped the messages that were waiting when it last left this session.
    polls = polls.then(() => guarded(() => tell(caller, { suspend: {} })));
    // Only a session that has run a Task can be owed a result, and only then is the addon loaded.
    void guarded(async () => {
      if (ctx.sessionManager.getEntries().some(callsRun)) await load(host, () => {});
      await refresh();
    });
  }

  for (const event of ["session_start", "session_switch", "session_branch"]) host.on(event, enter);
  host.on("turn_end", () => refresh(true));
  host.on("agent_end", () => void refresh(true));
  host.on("session_shutdown", ({ reason }, ctx) =>
    guarded(async () => {
      current = undefined;
      open.delete(host);
      loader.listeners.delete(nudged);
      // Pi closes a session in order to open another, where OMP switches.
      if (["new", "resume", "fork", "reload"].includes(reason ?? "")) return;
      if (open.size === 0) loader.building.abort();
      await tell(callerOf(ctx), { leave: { sessions: [...sessions], last: open.size === 0 } });
    }),
  );
}

function delivered(ctx: Context): string[] {
  return ctx.sessionManager.getEntries().flatMap(deliveredBy);
}

/** The Task whose result an entry holds, as a push or as a tool's result. */
function deliveredBy(entry: Entry): string[] {
  const ours = entry.customType === RESULT || entry.message?.toolName?.startsWith("freebuff_");
  const details = ours && ((entry.message ?? entry).details as { final?: boolean; taskId?: string } | undefined);
  return details && details.final === true && details.taskId ? [details.taskId] : [];
}

function callsRun({ message }: Entry): boolean {
  const blocks: { name?: string }[] = Array.isArray(message?.content) ? message.content : [];
  return blocks.some((block) => block.name === "freebuff_run");
}
