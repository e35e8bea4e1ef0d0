/** Loads `workers.ts` by a computed name, for the reason that `load-freebuff.ts` gives. */

import { fileURLToPath } from "node:url";

import type _ = require("./supplied.ts");

const workers: typeof import("./workers.ts") = await import(fileURLToPath(new URL("./workers.ts", import.meta.url)));

export default workers.default;
