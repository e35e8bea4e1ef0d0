// Two OMP sessions in one process. It reads lines of `[session, prompt]`, where no prompt closes the session.

import { createInterface } from "node:readline";

const [omp, extension] = process.argv.slice(2);
const { createAgentSession, SessionManager } = await import(`${omp}/src/index.ts`);
const { initializeExtensions } = await import(`${omp}/src/modes/runtime-init.ts`);

const sessions = {};
for (const agentId of ["A", "B"]) {
  const { session } = await createAgentSession({
    agentId,
    cwd: process.cwd(),
    sessionManager: SessionManager.inMemory(process.cwd()),
    additionalExtensionPaths: [extension],
    disableExtensionDiscovery: true,
    enableMCP: false,
    enableLsp: false,
    skipPythonPreflight: true,
    modelPattern: "mock/m",
  });
  await initializeExtensions(session, { reportSendError: console.error, reportRuntimeError: console.error });
  sessions[agentId] = session;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [name, prompt] = JSON.parse(line);
  await (prompt ? sessions[name].prompt(prompt) : sessions[name].dispose());
  const results = sessions[name].messages.filter((message) => message.role === "toolResult");
  console.log(JSON.stringify(results.at(-1)?.details ?? {}));
}
process.exit(0);
