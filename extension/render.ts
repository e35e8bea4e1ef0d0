/** Compact renderings of calls, results and pushes. Other people's text stays text. */

import { type CustomMessage, inert, type Theme, type ToolResult } from "./host.ts";
import { Text } from "./supplied.ts";

const COLLAPSED_LINES = 6;
const COLLAPSED_WIDTH = 300;

function cut(line: string, width: number): string {
  return line.length > width ? `${line.slice(0, width).toWellFormed()}…` : line;
}

function collapse(text: string, expanded: boolean): string {
  const lines = inert(text).trimEnd().split("\n");
  if (expanded) return lines.join("\n");
  const more = lines.length > COLLAPSED_LINES + 1 ? lines.splice(COLLAPSED_LINES).length : 0;
  return [...lines.map((line) => cut(line, COLLAPSED_WIDTH)), ...(more ? [`… ${more} more lines`] : [])].join("\n");
}

/** OMP passes the theme last, and Pi second. */
export function renderCall(label: string) {
  return (args: Record<string, unknown> | undefined, ...rest: Partial<Theme>[]): Text => {
    const theme = rest.find((it) => typeof it?.fg === "function") as Theme;
    const values = Object.values(args ?? {})
      .flat()
      .filter((value) => typeof value !== "object");
    const summary = inert(values.join(" · ")).replace(/\s+/g, " ");
    return new Text(`${theme.fg("toolTitle", theme.bold(label))} ${theme.fg("muted", cut(summary, 100))}`, 0, 0);
  };
}

export function renderResult(result: ToolResult, { expanded }: { expanded: boolean }, theme: Theme): Text {
  const blocks = result.content.map((block) => collapse(block.text, expanded));
  // While a Task runs, only the first line is news. The rest tells the model what to do.
  const running = !expanded && ["queued", "working"].includes((result.details as { phase?: string })?.phase ?? "");
  const facts = blocks.pop() ?? "";
  const last = theme.fg(result.isError ? "error" : "muted", running ? facts.replace(/\n.*/s, "") : facts);
  return new Text([...blocks, last].join("\n"), 0, 0);
}

/** A push, without the frame that is there for the model. */
export function renderPush(label: string) {
  return ({ content }: CustomMessage, { expanded }: { expanded: boolean }, theme: Theme): Text => {
    const body = content.split("\n").slice(2, -1).join("\n");
    return new Text(`${theme.fg("accent", theme.bold(label))}\n${collapse(body, expanded)}`, 1, 0);
  };
}

/** A command's output, whole and not as Markdown. */
export function renderOutput({ content }: CustomMessage): Text {
  return new Text(inert(content), 1, 0);
}
