/** Asks the person. */

import { setTimeout as sleep } from "node:timers/promises";
import { type Context, inert } from "./host.ts";

export interface Question {
  facts: string;
  question: string;
  ifUnanswered: string | null;
}

/** One of freebuff's own questions. */
export interface Asked {
  question: string;
  options: (string | { label: string; description: string | null })[];
  multiSelect: boolean;
}

/** How long an optional question stays open where only a program may be listening: over RPC, and in a Worker. */
const PATIENCE_S = 15;
const OTHER_WORDS = "Something else…";

/** The person's answer, or null if there is none. */
export async function ask(
  ctx: Context,
  { facts, question, ifUnanswered }: Question,
  signal?: AbortSignal,
): Promise<boolean | null> {
  const isWatched = ctx.mode === "tui" && !process.env.PI_TERMINAL_WORKER_ROLE;
  const silence = ifUnanswered && !isWatched ? AbortSignal.timeout(PATIENCE_S * 1000) : undefined;
  const text = inert(facts) + (silence ? `\nWith no answer in ${PATIENCE_S} s, ${ifUnanswered}.` : "");
  const ends = AbortSignal.any([signal, silence].filter((it) => it !== undefined));
  const agreed = await ctx.ui.confirm(question, text, { signal: ends });
  return silence?.aborted && !agreed ? null : agreed;
}

/** A reply to each question, or null if the person leaves one out. */
export async function choose(ctx: Context, asked: Asked[]): Promise<string[] | null> {
  // This comes unbidden, and would take the Enter that was meant for a message.
  while (ctx.mode === "tui" && ctx.ui.getEditorText()) await sleep(250, undefined, { ref: false });

  const questions = asked.map(({ question, options, multiSelect }, place) => ({
    id: `Question ${place + 1}`,
    question: inert(question),
    options: options.map((option) =>
      typeof option === "string"
        ? { label: inert(option) }
        : { label: inert(option.label), description: inert(option.description ?? "") },
    ),
    multi: multiSelect,
  }));
  if (ctx.ui.askDialog) {
    const { results = [] } = (await ctx.ui.askDialog(questions)) ?? {};
    const replies = results.map((it) => [...it.selectedOptions, it.customInput, it.note].filter(Boolean).join(", "));
    return replies.length > 0 && replies.every(Boolean) ? replies : null;
  }

  const replies: string[] = [];
  for (const { question, options } of questions) {
    const labels = options.map((option) => option.label);
    const chosen = labels.length > 0 ? await ctx.ui.select(question, [...labels, OTHER_WORDS]) : OTHER_WORDS;
    const reply = chosen === OTHER_WORDS ? await ctx.ui.input(question) : chosen;
    if (!reply?.trim()) return null;
    replies.push(reply);
  }
  return replies;
}
