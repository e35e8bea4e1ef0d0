/** How calls, results, pushes and the output of commands look in the host's terminal. */

import { type Card, type Component, draw } from "./card.ts";
import { type CustomMessage, type Host, inert, type Theme, type ToolResult } from "./host.ts";
import { loadMarkdownTheme, Text } from "./supplied.ts";

const FOLDED_ROWS = 6;
const LONGEST_SUBJECT = 60;
const LONGEST_VALUE = 30;

/** The arguments that can say what a call is about, from the most telling. */
const SUBJECTS = ["title", "prompt", "task", "summary", "taskId", "taskIds", "workerId"];
/** How a switch that is on reads. Any other goes by its name. */
const SWITCHES: Record<string, string> = {
  isolate: "in a copy",
  readOnly: "read-only",
  detach: "detached",
  dryRun: "dry run",
};

type Options = { expanded: boolean };

export interface Renderers {
  renderResult(result: ToolResult, options: Options, theme: Theme): Component;
  renderPush(message: CustomMessage, options: Options, theme: Theme): Component;
  renderOutput(message: CustomMessage, options: Options, theme: Theme): Component;
}

export async function renderers(host: Host): Promise<Renderers> {
  const getMarkdownTheme = host.pi?.getMarkdownTheme ?? (await loadMarkdownTheme());
  const drawn = (card: Card, expanded: boolean, theme: Theme, margin: number): Component =>
    draw(card, { theme, markdownTheme: getMarkdownTheme(), expanded, margin });

  return {
    renderResult({ content, details, isError }, { expanded }, theme) {
      const text = content.map((block) => block.text).join("\n");
      return drawn(cardIn(details) ?? plain(text, isError ? "error" : "muted"), expanded, theme, 0);
    },
    renderPush({ content, details }, { expanded }, theme) {
      return drawn(cardIn(details) ?? plain(content, "muted"), expanded, theme, 1);
    },
    /** The person has asked for it, so only a Task's result is folded. */
    renderOutput({ content, details }, { expanded }, theme) {
      const card = cardIn(details) ?? plain((details as { text?: string })?.text ?? content, "text");
      return drawn(card, expanded || !card.heading, theme, 1);
    },
  };
}

function cardIn(details: unknown): Card | undefined {
  return (details as { card?: Card } | undefined)?.card;
}

function plain(text: string, tone: string): Card {
  return { parts: [{ text: text.trimEnd(), form: "text", tone, fold: { rows: FOLDED_ROWS } }] };
}

/** OMP passes the theme last, and Pi second. */
export function renderCall(label: string) {
  return (args: Record<string, unknown> | undefined, ...rest: Partial<Theme>[]): Text => {
    const theme = rest.find((it) => typeof it?.fg === "function") as Theme;
    const given = new Map(Object.entries(args ?? {}).filter(([, value]) => value !== null && `${value}` !== ""));
    const subject = SUBJECTS.find((name) => given.has(name));
    const options = [...given].filter(([name]) => name !== subject && !(subject === "title" && name === "task"));
    const parts = options.flatMap(option).map((words) => theme.fg("muted", words));
    if (subject) parts.unshift(theme.fg("accent", inBrief(given.get(subject), LONGEST_SUBJECT)));
    return new Text(`${theme.fg("toolTitle", theme.bold(label))} ${parts.join(theme.fg("dim", " · "))}`, 0, 0);
  };
}

function option([name, value]: [string, unknown]): string[] {
  if (typeof value === "boolean") return value ? [SWITCHES[name] ?? name] : [];
  const isNested = [value].flat().some((item) => typeof item === "object");
  return isNested ? [] : [`${inBrief(name, LONGEST_VALUE)}: ${inBrief(value, LONGEST_VALUE)}`];
}

function inBrief(value: unknown, length: number): string {
  const line = inert([value].flat().join(", ")).replace(/\s+/g, " ");
  return line.length > length ? `${line.slice(0, length).toWellFormed()}…` : line;
}
