/** The host's own packages. OMP resolves them only in a file that an entry names, as both entries name this one. */

export { Markdown, Text, truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";

/** For Pi. OMP hands it to every extension. */
export async function loadMarkdownTheme(): Promise<() => object> {
  return (await import("@earendil-works/pi-coding-agent")).getMarkdownTheme;
}

/** Only OMP has it, from 18.3 on. */
export function loadSettingsRegistry(): Promise<typeof import("@oh-my-pi/pi-coding-agent/config/registry")> {
  return import("@oh-my-pi/pi-coding-agent/config/registry");
}

/** Only OMP has it. It runs `cleanup` on the ways out that have no `exit` event. */
export async function onOmpExit(cleanup: () => void): Promise<void> {
  (await import("@oh-my-pi/pi-utils")).postmortem.register("pi-freebuff", cleanup);
}
