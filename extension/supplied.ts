/** The host's own packages. OMP resolves them only in a file that an entry names, as both entries name this one. */

export { Text } from "@earendil-works/pi-tui";

/** Only OMP has it. It runs `cleanup` on the ways out that have no `exit` event. */
export async function onOmpExit(cleanup: () => void): Promise<void> {
  (await import("@oh-my-pi/pi-utils")).postmortem.register("pi-freebuff", cleanup);
}
