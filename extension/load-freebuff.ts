/**
 * Loads `index.ts` by a computed name. OMP tags a literal relative import with the time, and so parses the whole
 * graph again at every start. Untagged, it stays in OMP's parse cache. The type import keeps it in that graph, in which
 * OMP resolves the host's own packages.
 */

import { fileURLToPath } from "node:url";
import type freebuff from "./index.ts";

export default (await import(fileURLToPath(new URL("./index.ts", import.meta.url)))).default as typeof freebuff;
