/** Draws the cards that `src/view/card.rs` lays out. Other people's text stays text. */

import { inert, type Theme } from "./host.ts";
import { Markdown, Text, truncateToWidth, visibleWidth } from "./supplied.ts";

export interface Card {
  heading?: Part;
  parts: Part[];
}

export interface Part {
  text: string;
  form: "text" | "markdown" | "patch" | "screen";
  /** A colour of the theme. */
  tone: string;
  /** What a folded card has of it: its first rows, or one row in its place. */
  fold: { rows: number } | { gist: string };
}

export interface Component {
  render(width: number): readonly string[];
  invalidate(): void;
}

export interface Look {
  theme: Theme;
  markdownTheme: object | undefined;
  expanded: boolean;
  /** The columns that stay empty on the left. */
  margin: number;
}

const SIGNS: Record<string, string> = { success: "✔", error: "✘", warning: "!", accent: "●", muted: "○" };

/** The host draws every component for each key that is typed, so the rows are kept. */
export function draw(card: Card, look: Look): Component {
  let drawn: { width: number; rows: string[] } | undefined;
  return {
    render(width: number): string[] {
      if (drawn?.width !== width) {
        const rows = cardRows(card, look, Math.max(width - 2 * look.margin, 10));
        drawn = { width, rows: rows.map((row) => truncateToWidth(" ".repeat(look.margin) + row, width)) };
      }
      return drawn.rows;
    },
    invalidate(): void {
      drawn = undefined;
    },
  };
}

function cardRows({ heading, parts }: Card, look: Look, width: number): string[] {
  const { theme, expanded } = look;
  const indent = heading ? "  " : "";
  const inner = width - indent.length;
  const rows: string[] = [];
  let hidden = 0;
  for (const part of parts) {
    const whole = partRows(part, look, inner);
    const shown = expanded ? whole : folded(part, whole, theme, inner);
    hidden += Math.max(whole.length - shown.length, 0);
    // An answer stands apart from what we say of it.
    const gap = part.form === "markdown" ? [""] : [];
    rows.push(...gap);
    for (const row of shown) rows.push(indent + row);
    if (expanded) rows.push(...gap);
  }
  if (hidden > 0) rows.push(indent + theme.fg("dim", `… ${hidden} more ${hidden > 1 ? "lines" : "line"} (Ctrl+O)`));
  if (!heading) return rows;
  const [first, ...rest] = wrapped(inert(heading.text), inner);
  const title = [`${SIGNS[heading.tone]} ${first}`, ...rest.map((row) => indent + row)];
  return [...title.map((row) => theme.fg(heading.tone, theme.bold(row))), ...rows];
}

function folded({ fold, tone }: Part, whole: readonly string[], theme: Theme, width: number): readonly string[] {
  if ("gist" in fold) return [theme.fg(tone, truncateToWidth(inert(fold.gist), width))];
  const start = whole.slice(0, fold.rows);
  return start.slice(0, start.findLastIndex((row) => row.trim() !== "") + 1);
}

function partRows(part: Part, { theme, markdownTheme }: Look, width: number): readonly string[] {
  const text = inert(part.text);
  if (part.form === "markdown" && markdownTheme) return markdown(text, markdownTheme, width);
  const lines = part.form === "screen" ? fitted(text, width) : text.split("\n");
  const colours = part.form === "patch" ? patchColours(lines) : [];
  const paint = (line: string, place: number): string[] =>
    wrapped(line, width).map((row) => theme.fg(colours[place] ?? part.tone, row));
  return lines.flatMap(paint);
}

/**
 * OMP would decode `&#27;` into a real escape, and hide what stands in an HTML comment. So the signs that
 * open those go through its renderer as noncharacters.
 */
function markdown(text: string, markdownTheme: object, width: number): string[] {
  const disguised = text.replaceAll("&", "\ufdd0").replaceAll("<", "\ufdd1");
  const rows = new Markdown(disguised, 0, 0, markdownTheme).render(width);
  return rows.map((row) => row.replaceAll("\ufdd0", "&").replaceAll("\ufdd1", "<"));
}

/** A row of a table or a list goes on further in, so that it can't pass for the next one. */
function wrapped(line: string, width: number): string[] {
  if (visibleWidth(line) <= width) return [line];
  const hanging = line.includes("  ") ? "    " : "";
  const rows = new Text(line, 0, 0).render(width - hanging.length);
  return rows.map((row, place) => (place > 0 ? hanging : "") + row.trimEnd());
}

/** In a hunk, a removed line can start with `--` as a file's heading does. */
function patchColours(lines: string[]): string[] {
  const inHunk: Record<string, string> = { "+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "muted" };
  let isInHunk = false;
  return lines.map((line) => {
    if (line.startsWith("diff ")) isInHunk = false;
    else if (line.startsWith("@@")) isInHunk = true;
    return isInHunk ? (inHunk[line.charAt(0)] ?? "toolDiffContext") : "accent";
  });
}

/** A screen without its empty stretches. A row that is too wide gives up padding, which keeps a box whole. */
function fitted(screen: string, width: number): string[] {
  const rows = screen
    .replace(/\n{3,}/g, "\n\n")
    .replace(/^\n+/, "")
    .split("\n");
  return rows.map((row) => {
    const excess = visibleWidth(row) - width;
    const runs = excess > 0 ? [...row.matchAll(/ {3,}|─{3,}/g)] : [];
    const [longest] = runs.sort((one, other) => other[0].length - one[0].length);
    if (!longest) return row;
    return row.slice(0, longest.index) + row.slice(longest.index + Math.min(excess, longest[0].length - 2));
  });
}
