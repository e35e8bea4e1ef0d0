/** Loads `workers.ts` by a computed name, for the reason that `load-freebuff.ts` gives. */

import { fileURLToPath } from "node:url";
import type workers from "./workers.ts";

export default (await import(fileURLToPath(new URL("./workers.ts", import.meta.url)))).default as typeof workers;
