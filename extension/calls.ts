/** Inside a Worker: follows the agent's calls of tools, for what they do to files and the approvals that they need. */

import { type FileCall, fileCalls } from "./edits.ts";
import { type Host, type HostEvent, isOmp } from "./host.ts";

/** A call that has ended, as `ToolCall` in the addon takes it. */
interface ToolCall {
  tool: string;
  beganAt: number;
  nextBeganAt: number;
  command: string | undefined;
  isBackground: boolean;
  files: FileCall[];
  ending: ShellEnding | undefined;
}

interface ShellEnding {
  isError: boolean;
  exitCode: number | undefined;
  text: string;
}

const SHELLS = ["bash", "powershell"];
/** More than the addon reads, so that it is the one to cut a line. */
const LONGEST_OUTPUT = 65_536;

/** What the host has yet to hear of. */
export interface Calls {
  /** The calls that are running, by id. */
  running: Map<string, { args: unknown; beganAt: number }>;
  /** The calls that wait for approval, in words, by id. */
  asking: Map<string, string>;
  ended: ToolCall[];
}

export function followCalls(host: Host, calls: Calls): void {
  host.on("tool_execution_start", ({ toolCallId = "", args }) => {
    calls.running.set(toolCallId, { args, beganAt: Date.now() });
  });
  host.on("tool_execution_end", ({ toolCallId = "", toolName = "", result, isError }, ctx) => {
    const { args, beganAt = 0 } = calls.running.get(toolCallId) ?? {};
    calls.running.delete(toolCallId);
    calls.asking.delete(toolCallId);

    const { command } = (args ?? {}) as { command?: unknown };
    const { async: job } = (result?.details ?? {}) as { async?: { state?: unknown } };
    calls.ended.push({
      tool: toolName,
      beganAt,
      nextBeganAt: Math.min(Date.now(), ...Array.from(calls.running.values(), (other) => other.beganAt)),
      command: typeof command === "string" ? command.toWellFormed() : undefined,
      isBackground: job?.state === "running",
      files: isError ? [] : fileCalls(toolName, args, result?.details, ctx.cwd),
      ending: SHELLS.includes(toolName) ? shellEnding(result, isError) : undefined,
    });
  });
  if (!isOmp(host)) return;

  host.on("tool_approval_requested", ({ toolCallId = "", toolName }, ctx) => {
    const args = JSON.stringify(calls.running.get(toolCallId)?.args ?? {});
    if (ctx.hasUI) calls.asking.set(toolCallId, `${toolName} ${args.slice(0, 2000)}`);
  });
  host.on("tool_approval_resolved", ({ toolCallId = "" }) => void calls.asking.delete(toolCallId));
}

/** OMP has a failure's exit code in the details, and Pi beside them. Both also end the text with it. */
function shellEnding(result: HostEvent["result"], hasThrown?: boolean): ShellEnding {
  const isError = Boolean(hasThrown || result?.isError);
  const blocks = isError ? (result?.content ?? []) : [];
  const whole = blocks.map((block) => block.text ?? "").join("\n");
  const text = whole.slice(-LONGEST_OUTPUT).toWellFormed();
  const { exitCode } = (result?.details ?? {}) as { exitCode?: unknown };
  const { exit_code: pisCode } = (result?.structuredContent ?? {}) as { exit_code?: unknown };
  const said = Number(/Command exited with code (-?\d+)\s*$/.exec(text)?.[1]);
  const code = [exitCode, pisCode, said].find((it): it is number => Number.isInteger(it));
  // Windows has codes past the largest signed one.
  return { isError, exitCode: code === undefined ? undefined : code | 0, text };
}
