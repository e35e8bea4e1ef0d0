/** Runs a slash command, and shows what it gives. None costs a model turn. */

import { setTimeout as sleep } from "node:timers/promises";
import { type Addon, load } from "./addon.ts";
import type { Card } from "./card.ts";
import { type Context, type Host, inert } from "./host.ts";

/** As `Output` in the addon gives it. */
export interface Output {
  text: string;
  card?: Card | null;
  /** The same text, marked as data. Only our own words need no such mark. */
  forModel?: string;
  /** The command that follows it. */
  next?: string | null;
}

const BUILD = "freebuff-build";

/** What `run` gives once the addon is there, or else what `explain` makes of the failure. */
export async function withAddon(
  host: Host,
  ctx: Context,
  run: (addon: Addon) => Promise<Output>,
  explain: (failure: string) => string | Promise<string> = (failure) => failure,
): Promise<Output> {
  try {
    const loading = load(host, (progress) => ctx.ui.setStatus(BUILD, progress));
    return await run(await loading.finally(() => ctx.ui.setStatus(BUILD, undefined)));
  } catch (error) {
    return { text: inert(await explain(error instanceof Error ? error.message : `${error}`)) };
  }
}

/** Shows the person the output of a command that they gave in `session`. */
export async function show(host: Host, ctx: Context, session: string, customType: string, output: Output) {
  const { text, card, forModel = text } = output;
  if (!ctx.hasUI) return void process.stdout.write(`${text}\n`);

  // After `/new`, a late result is for the person alone, and stays out of the new conversation.
  const isSameSession = (): boolean => ctx.sessionManager.getSessionId() === session;
  // A message in mid-turn would cost another turn. A Task's result is worth the wait.
  if (card?.heading && isSameSession() && !ctx.isIdle()) {
    ctx.ui.notify(card.heading.text, "info");
    while (isSameSession() && !ctx.isIdle()) await sleep(250, undefined, { ref: false });
  }
  if (!isSameSession() || !ctx.isIdle()) return ctx.ui.notify(text, "info");
  host.sendMessage({ customType, content: forModel, display: true, details: card ? { card } : { text } });
}
