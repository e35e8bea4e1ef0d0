/**
 * Loads `index.ts` by a computed name, which keeps OMP's start quick. OMP reads every file that an entry names, and
 * parses one with a relative `import` again at each start. So only `supplied.ts` is named, and by a `require`.
 */

import { fileURLToPath } from "node:url";

import type _ = require("./supplied.ts");

const index: typeof import("./index.ts") = await import(fileURLToPath(new URL("./index.ts", import.meta.url)));

export default index.default;
