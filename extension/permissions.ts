/** What a session may do itself, and what a person is shown before they approve one of our tools. */

import { existsSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { type Context, type Entry, type Host, inert } from "./host.ts";

const LONGEST_ARGUMENT = 4000;
const REACHING_ALL_FILES = ["freebuff_run", "freebuff_undo", "freebuff_apply", "worker_start"];

export function permissionsOf(host: Host, ctx: Context): { isPlanning: boolean; activeTools: string[] } {
  const isInPlanMode = ctx.sessionModes?.getState().plan === "active";
  return { isPlanning: isInPlanMode || isPlanning(ctx.sessionManager.getBranch()), activeTools: host.getActiveTools() };
}

/** OMP's terminal records the mode. With `--plan-yolo` and in an editor, only a message in front of each prompt shows it. */
function isPlanning(branch: Entry[]): boolean {
  const change = branch.findLastIndex((it) => it.type === "mode_change" || it.customType === "plan-yolo-handoff");
  const prompt = branch.findLastIndex((it) => it.message?.role === "user");
  const earlierRun = branch.findLastIndex(
    ({ message }, index) => index < prompt && message?.role === "assistant" && message.stopReason !== "toolUse",
  );
  const sinceThen = branch.slice(Math.max(change, earlierRun) + 1);
  return branch[change]?.mode === "plan" || sinceThen.some((it) => it.customType === "plan-mode-context");
}

type Arguments = Record<string, unknown> | undefined;

/** Returns the fields by which OMP asks for an approval of the tool with a name. */
export function approvals(host: Host): (tool: string) => object {
  let session: Context | undefined;
  host.on("agent_start", (_, ctx) => {
    session = ctx;
  });

  function project(args: Arguments): string {
    const cwd = resolve(session?.cwd ?? "", typeof args?.cwd === "string" ? args.cwd : "");
    return gitRoot(cwd) ?? cwd;
  }

  return (tool) => ({
    formatApprovalDetails: (args: Arguments) => details(project(args), args),
    // A later OMP then asks if the user has restricted any folder in that tree.
    ...(REACHING_ALL_FILES.includes(tool) && {
      approvalCacheTargets: (args: Arguments) => [`tree\0${join(project(args), sep)}`],
    }),
  });
}

/** The project, then each argument, indented so that none can pass for another. */
function details(project: string, args: Arguments = {}): string[] {
  // A check or a setup is run as it stands, so no long prompt may push it out of sight.
  const commands = Object.fromEntries(Object.entries(args).filter(([name]) => ["check", "setup"].includes(name)));
  return Object.entries({ Project: project, ...commands, ...args }).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const rest = text.length > LONGEST_ARGUMENT ? `… and ${text.length - LONGEST_ARGUMENT} more characters` : "";
    return inert(`${name}: ${text.slice(0, LONGEST_ARGUMENT)}${rest}`).replaceAll("\n", "\n  ");
  });
}

function gitRoot(dir: string): string | undefined {
  if (existsSync(join(dir, ".git"))) return dir;
  return dirname(dir) === dir ? undefined : gitRoot(dirname(dir));
}
