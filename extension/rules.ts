/**
 * The rules that a Worker takes from its controller. The host reads a project's settings and hooks from its current
 * folder alone, and the model chooses a Worker's folder.
 */

import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Context, Host, Settings, SettingsByPath } from "./host.ts";
import { loadSettingsRegistry } from "./supplied.ts";

const VARIABLE = "PI_TERMINAL_WORKER_RULES";
const MODE = "tools.approvalMode";
const POLICIES = "tools.approval";
const PATTERNS = "bash.patterns";
/** Only a later OMP has it. */
const RESTRICTED = "tools.restrictedFolders";
/** These are passed on even where nobody has set them. */
const RULES = [MODE, POLICIES, PATTERNS, RESTRICTED, "bash.allowCompoundCommands", "bashInterceptor.patterns"];
/** From the strictest. */
const STRICTNESS = ["always-ask", "always-ask-cached", "write", "yolo", "deny", "prompt", "allow"];

/** The options that limit an agent or add hooks to it, each with its short forms. */
const WITH_VALUE = [
  ["--approval-mode"],
  ["--profile"],
  ["--config"],
  ["--tools", "-t"],
  ["--exclude-tools", "-xt"],
  ["--extension", "-e", "--hook", "--trusted-extension"],
];
const WITHOUT_DISCOVERY = ["--no-extensions", "-ne", "--trusted-extension"];

type Values = Record<string, unknown>;
type Pattern = { approval?: string } | null;

/** As `AgentCommand` in the addon takes it. */
export interface AgentCommand {
  command: string[];
  extensions: string[];
  env: Record<string, string>;
}

/** The arguments of `worker_start` that matter here. */
export interface NewWorker {
  role?: unknown;
  cwd?: unknown;
}

/** What starts another agent like this one, with this extension and under the same rules. */
export async function agentCommand(host: Host, ctx: Context, worker: NewWorker): Promise<AgentCommand> {
  // A compiled agent has no script on disk.
  const script = process.argv.slice(1, 2).filter((path) => !/\$bunfs|~BUN/.test(path) && existsSync(path));
  const extension = fileURLToPath(new URL("./load-workers.ts", import.meta.url));
  const args = process.argv.slice(2).flatMap((arg) => /^(--[a-z-]+)=(.*)$/s.exec(arg)?.slice(1) ?? [arg]);
  const discovers = !args.some((arg) => WITHOUT_DISCOVERY.includes(arg));
  const options = ownOptions(args, ctx, worker.role === "lead");
  if (!discovers) options.push("--no-extensions");
  // Pi would ask again whether to trust the project, if it is in a copy.
  if (!host.pi && !worker.cwd) options.push(ctx.isProjectTrusted?.() ? "--approve" : "--no-approve");
  return {
    command: [process.execPath, ...script, ...options, "-e", extension],
    extensions: discovers ? await discoveredExtensions(host, ctx) : [],
    env: host.pi ? { [VARIABLE]: JSON.stringify(await rulesIn(host.pi.settings, ctx.cwd)) } : {},
  };
}

function ownOptions(args: string[], ctx: Context, isLead: boolean): string[] {
  return args.flatMap((arg, index) => {
    const [option] = WITH_VALUE.find((spellings) => spellings.includes(arg)) ?? [];
    const value = args[index + 1];
    if (!option || !value) return [];
    if (option === "--tools") {
      const tools = value.split(",").filter((tool) => isLead || !tool.trim().startsWith("worker_"));
      return [option, [...tools, "worker_report"].join()];
    }
    const path = resolve(ctx.cwd, value);
    return [option, ["--config", "--extension"].includes(option) && existsSync(path) ? path : value];
  });
}

/** Hooks are extensions too, and Pi has no other way to ask for an approval. */
async function discoveredExtensions(host: Host, ctx: Context): Promise<string[]> {
  if (host.pi) return host.pi.discoverSessionExtensionPaths({}, ctx.cwd, host.pi.settings);
  const folder = join(ctx.cwd, ".pi", "extensions");
  if (!ctx.isProjectTrusted?.() || !existsSync(folder)) return [];
  const entries = readdirSync(folder).flatMap((name) => [name, join(name, "index.ts"), join(name, "index.js")]);
  return entries.map((name) => join(folder, name)).filter((path) => /\.[jt]s$/.test(path) && existsSync(path));
}

/** A setting that the host doesn't have reads as undefined. */
async function byPath(settings: Settings): Promise<SettingsByPath> {
  if (!settings.get) {
    const { lookup } = await loadSettingsRegistry();
    return {
      get: (path) => lookup(path)?.get(settings),
      override: (path, value) => lookup(path)?.override(settings, value),
    };
  }
  return {
    get(path) {
      try {
        return settings.get?.(path);
      } catch {
        return undefined;
      }
    },
    override: (path, value) => settings.override?.(path, value),
  };
}

/** The rules for approvals, and each switch that has been set, since one can take a tool away. */
async function rulesIn(settings: Settings, cwd: string): Promise<Values> {
  const { get } = await byPath(settings);
  const switches = [settings.getGlobalSettings(), settings.getProjectSettings()].flatMap((layer) => switchesIn(layer));
  const paths = [...RULES, ...switches, ...Object.keys(inherited() ?? {})];
  const rules = Object.fromEntries(paths.map((path) => [path, get(path)]));
  // A relative folder means the controller's own, and also its twin in a copy.
  const restricted = (rules[RESTRICTED] as string[] | undefined)?.flatMap((folder) => [folder, resolve(cwd, folder)]);
  return { ...rules, [RESTRICTED]: restricted };
}

function switchesIn(layer: object, prefix = ""): string[] {
  return Object.entries(layer).flatMap(([name, value]) => {
    if (typeof value === "boolean") return [prefix + name];
    return value && typeof value === "object" ? switchesIn(value, `${prefix}${name}.`) : [];
  });
}

function inherited(): Values | undefined {
  return JSON.parse(process.env[VARIABLE] || "null") ?? undefined;
}

/** Inside a Worker: lays the controller's rules over those of its own folder, which can only add to them. */
export async function obeyController(host: Host): Promise<void> {
  const theirs = inherited();
  if (!theirs || !host.pi) return;
  const settings = await byPath(host.pi.settings);

  const ownPolicies = (settings.get(POLICIES) ?? {}) as Values;
  const policies = { ...(theirs[POLICIES] as Values) };
  for (const [tool, own] of Object.entries(ownPolicies)) {
    // A key can't be taken out of the host's settings, but one with no policy counts as unset.
    policies[tool] = tool in policies || rank(own) < rank("allow") ? stricter(policies[tool], own) : null;
  }
  // The first pattern that matches decides.
  const own = (approval: string): Pattern[] =>
    [settings.get(PATTERNS) as Pattern].flat().filter((pattern) => rank(pattern?.approval) === rank(approval));
  const patterns = [...own("deny"), ...[theirs[PATTERNS] ?? []].flat(), ...own("prompt")];

  const mode = stricter(theirs[MODE], settings.get(MODE));
  const rules: Values = { ...theirs, [MODE]: mode, [POLICIES]: policies, [PATTERNS]: patterns };
  if (RESTRICTED in theirs) rules[RESTRICTED] = [theirs[RESTRICTED], settings.get(RESTRICTED) ?? []].flat();
  for (const [path, value] of Object.entries(rules)) settings.override(path, value);
}

function stricter(theirs: unknown, own: unknown): unknown {
  return rank(own) < rank(theirs) ? own : (theirs ?? null);
}

/** The host takes a word that it doesn't know for no rule. */
function rank(rule: unknown): number {
  const index = STRICTNESS.indexOf(String(rule).trim().toLowerCase());
  return index < 0 ? STRICTNESS.length : index;
}
