// Uses the "everything" server at the URL given, and prints what it saw as JSON.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "e2e", version: "1.0.0" }, { capabilities: { sampling: {} } });
client.setRequestHandler(CreateMessageRequestSchema, () => ({
  role: "assistant",
  model: "e2e",
  content: { type: "text", text: "sampled by the client" },
}));
const transport = new StreamableHTTPClientTransport(new URL(process.argv[2]));
await client.connect(transport);

const call = async (name, args, options) => (await client.callTool({ name, arguments: args }, undefined, options)).content[0].text;
let progress = 0;
const echo = await call("echo", { message: "from TypeScript" });
await call("trigger-long-running-operation", { duration: 1, steps: 4 }, { onprogress: () => progress++ });
const sampled = await call("trigger-sampling-request", { prompt: "hello" });
console.log(JSON.stringify({ echo, progress, sampled }));

await transport.terminateSession();
await client.close();
