/** Loads the addon on first use, once per process, and gives its JSON types. */

import { type Asked, ask, choose, type Question } from "./dialogs.ts";
import { type Context, guarded, type Host, isEsc, isOmp, shared, type ToolResult, warn } from "./host.ts";
import type { Build } from "./native.ts";
import { permissionsOf } from "./permissions.ts";
import { onOmpExit } from "./supplied.ts";

/** A tool's result, or a push. */
export interface Message {
  text: string[];
  details: unknown;
  isError: boolean;
}

/** What a call sends before its result. */
export interface Interim {
  update?: Message;
  notice?: string;
  question?: Question;
  choices?: Asked[];
}

export interface Options {
  signal?: AbortSignal | undefined;
  onInterim?: (interim: Interim) => void;
  /** The session whose person is asked any question. */
  asks?: Context;
}

interface Exports {
  start(nudge: () => void): void;
  beforeLeaving(): string | null;
  shutdown(): string | null;
  Call: new () => {
    abort(esc: boolean): void;
    answer(json: string): void;
    run(request: string, onInterim: (json: string) => void): Promise<string>;
  };
}

export interface Addon extends Build {
  exports: Exports;
}

interface Loader {
  loading: Promise<Addon> | undefined;
  loaded: Addon | undefined;
  building: AbortController;
  /** Those who want the lines of a build. */
  watchers: Set<(line: string) => void>;
  /** Those who want to know when a session may have something new to show. */
  listeners: Set<() => unknown>;
}

export const loader: Loader = shared("loader", () => ({
  loading: undefined,
  loaded: undefined,
  building: new AbortController(),
  watchers: new Set(),
  listeners: new Set(),
}));

/** The addon. A failure is not remembered, so the next use tries again. */
export async function load(host: Host, progress: (line: string) => void, signal?: AbortSignal): Promise<Addon> {
  if (loader.loaded) return loader.loaded;
  loader.loading ??= open(host).finally(() => {
    loader.loading = undefined;
  });

  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const abort = (): void => reject(new Error("The call was interrupted. The build goes on."));
  loader.watchers.add(progress);
  signal?.addEventListener("abort", abort);
  try {
    return await Promise.race([loader.loading, aborted]);
  } finally {
    loader.watchers.delete(progress);
    signal?.removeEventListener("abort", abort);
  }
}

async function open(host: Host): Promise<Addon> {
  const { findBuild } = await import("./native.ts");
  loader.building = new AbortController();
  const build = await findBuild((line) => {
    for (const watcher of loader.watchers) void guarded(() => watcher(line));
  }, loader.building.signal);

  const module = { exports: {} as Exports };
  process.dlopen(module, build.addon);
  const { exports } = module;
  exports.start(() => {
    for (const listener of loader.listeners) void guarded(listener);
  });

  // No one hook runs on every way out, and the addon's own destructors run on none.
  const leave = (): void => {
    const farewell = exports.shutdown();
    if (farewell) void guarded(() => process.stderr.write(`\n${farewell}\n`));
  };
  process.once("exit", leave);
  if (isOmp(host)) await guarded(() => onOmpExit(leave));
  loader.loaded = { ...build, exports };
  return loader.loaded;
}

/** The session that a call comes from, as it is now. Rust doesn't see what JavaScript sets in `process.env`. */
export function callerOf(ctx: Context): { session: string; cwd: string; env: object; attended: boolean } {
  return { session: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, env: { ...process.env }, attended: ctx.hasUI };
}

/** Runs one of the operations of `addon/src/lib.rs`. */
export async function call<Result>(
  host: Host,
  addon: Addon,
  caller: object,
  operation: object,
  { signal, onInterim, asks }: Options = {},
): Promise<Result> {
  const native = new addon.exports.Call();
  const abort = (): void => signal && native.abort(isEsc(host, signal));
  if (signal?.aborted) abort();
  // The signal outlives the call, and a later Esc is not meant for this one.
  signal?.addEventListener("abort", abort);
  try {
    const request = JSON.stringify([{ ...caller, cli: addon.cli }, operation], (_, it) =>
      typeof it === "string" ? it.toWellFormed() : it,
    );
    const take = async (interim: Interim): Promise<void> => {
      const { question, choices } = interim;
      // A dialog that fails must not leave the call waiting.
      const answer = (given: unknown): void => native.answer(JSON.stringify(given ?? null));
      if (question) answer(asks && (await ask(asks, question, signal).catch(() => false)));
      else if (choices) answer(asks && (await choose(asks, choices).catch(() => null)));
      else onInterim?.(interim);
    };
    return JSON.parse(await native.run(request, (json) => void guarded(() => take(JSON.parse(json)))));
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

export function toolResult({ text, details, isError }: Message): ToolResult {
  return { content: text.map((block) => ({ type: "text", text: block })), details, isError };
}

/** A tool's `execute`, which forwards the call as `operation`. It never throws. */
export function forward(host: Host, operation: (args: object, ctx: Context) => object | Promise<object>) {
  return async (
    _id: string,
    args: object,
    signal: AbortSignal | undefined,
    onUpdate: ((partial: ToolResult) => void) | undefined,
    ctx: Context,
  ): Promise<ToolResult> => {
    const update = (message: Message): void => onUpdate?.(toolResult(message));
    const onInterim = (interim: Interim): void => {
      if (interim.update) update(interim.update);
      if (interim.notice) warn(ctx, interim.notice);
    };
    try {
      const caller = { ...callerOf(ctx), permissions: permissionsOf(host, ctx) };
      const addon = await load(host, (line) => update({ text: [line], details: {}, isError: false }), signal);
      const asked = await operation(args, ctx);
      return toolResult(await call<Message>(host, addon, caller, asked, { signal, onInterim, asks: ctx }));
    } catch (error) {
      const message = error instanceof Error ? error.message : String(error);
      return toolResult({
        text: [`unavailable: ${message}`],
        details: { code: "unavailable", message },
        isError: true,
      });
    }
  };
}
