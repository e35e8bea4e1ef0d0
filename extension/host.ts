/** The parts of the extension API that OMP and upstream Pi share, and the few ways they differ. */

export interface TextBlock {
  type: "text";
  text: string;
}

export interface ToolResult {
  content: TextBlock[];
  details: unknown;
  isError?: boolean;
}

export interface CustomMessage {
  customType: string;
  content: string;
  display: boolean;
  details?: unknown;
}

/** One entry of a session's history. */
export interface Entry {
  type?: string;
  mode?: string;
  customType?: string;
  details?: unknown;
  message?: { role?: string; stopReason?: string; toolName?: string; details?: unknown; content?: unknown };
}

export interface Context {
  cwd: string;
  hasUI: boolean;
  mode?: string;
  model: { provider: string; id: string } | undefined;
  isIdle(): boolean;
  isProjectTrusted?(): boolean;
  abort(): void;
  shutdown(): void;
  /** Only in the terminal of a later OMP. */
  sessionModes?: { getState(): { plan?: string } };
  sessionManager: { getSessionId(): string; getEntries(): Entry[]; getBranch(): Entry[] };
  ui: {
    confirm(title: string, message: string, options?: { signal?: AbortSignal }): Promise<boolean>;
    select(title: string, options: string[]): Promise<string | undefined>;
    input(title: string): Promise<string | undefined>;
    /** Only in OMP's terminal. */
    askDialog?(
      questions: object[],
    ): Promise<{ results?: { selectedOptions: string[]; customInput?: string; note?: string }[] } | undefined>;
    /** Only in the terminal of a later OMP. */
    openTerminal?(request: object): Promise<unknown>;
    getEditorText(): string;
    theme: Theme;
    notify(text: string, level: "info" | "warning" | "error"): void;
    setWidget(key: string, lines: string[] | undefined): void;
    setStatus(key: string, text: string | undefined): void;
  };
}

export interface Theme {
  fg(colour: string, text: string): string;
  bold(text: string): string;
}

/** The fields that are read, of all events. */
export interface HostEvent {
  reason?: string;
  text?: string;
  willContinue?: boolean;
  success?: boolean;
  toolCallId?: string;
  toolName?: string;
  args?: unknown;
  result?: { details?: unknown; content?: { text?: string }[]; structuredContent?: unknown; isError?: boolean };
  message?: {
    role?: string;
    stopReason?: string;
    errorMessage?: string;
    usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number; cost?: { total?: number } };
  };
  isError?: boolean;
}

/** OMP's settings, by their dotted paths. */
export interface SettingsByPath {
  get(path: string): unknown;
  override(path: string, value: unknown): void;
}

/** From OMP 18.3 on, a setting is reached only through a registry. */
export interface Settings extends Partial<SettingsByPath> {
  getGlobalSettings(): object;
  getProjectSettings(): object;
}

export interface Host {
  /** Only OMP has these two. */
  zod?: unknown;
  pi?: {
    settings: Settings;
    getMarkdownTheme(): object;
    discoverSessionExtensionPaths(options: object, cwd: string, settings: Settings): Promise<string[]>;
  };
  on(event: string, handler: (event: HostEvent, ctx: Context) => unknown): void;
  registerTool(tool: object): void;
  registerCommand(name: string, command: object): void;
  registerMessageRenderer(
    customType: string,
    render: (message: CustomMessage, options: { expanded: boolean }, theme: Theme) => unknown,
  ): void;
  appendEntry(customType: string): void;
  getActiveTools(): string[];
  getThinkingLevel(): string | undefined;
  sendUserMessage(text: string, options: { attribution: "agent" }): void;
  sendMessage(message: CustomMessage, options?: { deliverAs?: string; triggerTurn?: boolean }): void;
}

/** Whether `PI_FREEBUFF_ONLY` names the other half of the package. Any other value is an error, which the host shows. */
export function isTurnedOff(half: "tasks" | "workers"): boolean {
  const only = process.env.PI_FREEBUFF_ONLY?.trim().toLowerCase() || half;
  if (only !== "tasks" && only !== "workers")
    throw new Error(`PI_FREEBUFF_ONLY is "${only}", not "tasks" or "workers".`);
  return only !== half;
}

export function isOmp(host: Host): boolean {
  return host.zod !== undefined;
}

/** `text` with nothing in it that a terminal would act on, or that would reorder it. */
export function inert(text: string): string {
  const plain = text.replaceAll("\t", "  ").replaceAll("\r\n", "\n");
  return plain.replace(/[^\P{Cc}\n]|[\u2028-\u202e\u2066-\u2069]/gu, "\ufffd");
}

/** The key of the widget that {@link warn} shows. */
export const WARNING = "freebuff-warning";

/** Tells the person something that they must not miss. OMP's screen drops a notification at the next push. */
export function warn(ctx: Context, text: string): void {
  if (!ctx.hasUI) process.stderr.write(`${text}\n`);
  else if (ctx.mode === "tui") pin(ctx, WARNING, `Warning: ${text}`);
  else ctx.ui.notify(text, "warning");
}

/** Keeps `text` above the editor, until it is replaced or taken away. */
export function pin(ctx: Context, key: string, text: string | undefined): void {
  const lines = text === undefined ? undefined : inert(text).split("\n");
  ctx.ui.setWidget(key, ctx.mode === "tui" ? lines?.map((line) => ctx.ui.theme.fg("warning", line)) : lines);
}

/** OMP also aborts an interruptible tool for a typed message, and a later one for any extension's aside. */
export function isEsc(host: Host, signal: AbortSignal): boolean {
  return !isOmp(host) || signal.reason === "Interrupted by user";
}

/** Runs `work`, and drops what it throws. An uncaught error ends the host, and Pi's stale contexts throw. */
export async function guarded(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch {
    // Whatever was missed is still owed, and the next event brings it.
  }
}

/** A value that all copies of this module share. The host evaluates it anew for each session. */
export function shared<T>(name: string, create: () => T): T {
  const slots = globalThis as Record<symbol, T | undefined>;
  const key = Symbol.for(`pi-freebuff.${name}`);
  slots[key] ??= create();
  return slots[key];
}
