// Usage: node use_users_server.mjs URL legacy|auto. Calls the five tools, and prints what came back.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode] = process.argv.slice(2);
const client = new Client({ name: "checker", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

const results = [];
async function call(name, args) {
  results.push(await client.callTool({ name, arguments: args }));
  return results.at(-1);
}

const { tools } = await client.listTools();
const created = await call("create_user", { name: "Zoë Quill", email: "zoe@quill.example" });
const { id } = created.structuredContent.users[0];
await call("get_user_by_id", { id });
await call("update_user", { id, company: "Inkwell" });
await call("search_users", { text: "INKWELL" });
await call("delete_user", { id });
await call("get_user_by_id", { id });

const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, tools: tools.map((tool) => tool.name), results }));
await client.close();
