/** What a call of one of OMP's or Pi's edit tools has done to each file, by its arguments and its details. */

import { resolve } from "node:path";

const EDIT_TOOLS = ["write", "edit", "ast_edit", "apply_patch", "notebook"];
/** The fields of their arguments and their details that name a file, and those that lead to more of them. */
const PATH_FIELDS = ["path", "file_path", "resolvedPath", "sourcePath", "move", "files"];
const NESTING_FIELDS = ["edits", "perFileResults", "fileReplacements"];
/** A line of their diffs: its sign, its number and its text. */
const DIFF_LINE = /^([ +-]) *\d+[| ](.*)$/s;

type Fields = Record<string, unknown>;
type Replacement = { old: string; new: string };
type Effect = { write: string } | { replace: Replacement[] } | "delete" | "unknown";

/** As `FileCall` in the addon takes it. */
export interface FileCall {
  path: string;
  effect: Effect;
}

export function fileCalls(tool: string, args: unknown, details: unknown, cwd: string): FileCall[] {
  if (!EDIT_TOOLS.includes(tool)) return [];
  const told = { ...(args as Fields), ...(details as Fields) };
  const files = Array.isArray(told.perFileResults) ? (told.perFileResults as Fields[]) : [told];

  // A file that is only named is known to have been written, and no more.
  const effects = new Map<string, Effect>();
  const set = (path: unknown, effect: Effect): void => {
    if (typeof path === "string" && !path.includes("://")) effects.set(resolve(cwd, path).toWellFormed(), effect);
  };
  for (const path of [args, details].flatMap(paths)) set(path, "unknown");
  for (const file of files) {
    set(file.sourcePath, "delete");
    set(file.move ?? file.resolvedPath ?? file.path ?? file.file_path, effectOf(file));
  }
  return Array.from(effects, ([path, effect]) => ({ path, effect }));
}

function effectOf(file: Fields): Effect {
  const [content, diff, oldText, newText] = [file.content, file.diff, file.oldText, file.newText].map(text);
  if (file.op === "delete") return "delete";
  if (content !== undefined) return { write: content };
  if (newText !== undefined) {
    return oldText && !file.move ? { replace: [{ old: oldText, new: newText }] } : { write: newText };
  }
  // OMP leaves out both texts of a long file.
  return diff === undefined ? "unknown" : { replace: hunks(diff) };
}

function hunks(diff: string): Replacement[] {
  const found: Replacement[] = [];
  let hunk: Replacement | undefined;
  for (const line of diff.split("\n")) {
    const [, sign, rest] = DIFF_LINE.exec(line) ?? [];
    if (rest === undefined) {
      hunk = undefined;
      continue;
    }
    if (!hunk) {
      hunk = { old: "", new: "" };
      found.push(hunk);
    }
    if (sign !== "+") hunk.old += `${rest}\n`;
    if (sign !== "-") hunk.new += `${rest}\n`;
  }
  return found;
}

function text(value: unknown): string | undefined {
  return typeof value === "string" ? value.toWellFormed() : undefined;
}

function paths(fields: unknown): unknown[] {
  const values = (names: string[]): unknown[] => names.flatMap((name) => (fields as Fields | null)?.[name] ?? []);
  return [...values(PATH_FIELDS), ...values(NESTING_FIELDS).flatMap(paths)];
}
