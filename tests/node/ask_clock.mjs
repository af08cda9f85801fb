// Usage: node ask_clock.mjs URL. On each binding, streams a question and the answer to the agent's.
import { Message, StreamResponse } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";

async function stream(client, text, taskId) {
  const fields = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }], taskId };
  const events = [];
  for await (const event of client.sendMessageStream({ message: Message.fromJSON(fields) })) {
    events.push(StreamResponse.toJSON(event));
  }
  return events;
}

const results = {};
for (const transport of [new JsonRpcTransportFactory(), new RestTransportFactory()]) {
  const client = await new ClientFactory({ transports: [transport] }).createFromUrl(process.argv[2]);
  const first = await stream(client, "Tokyo?");
  results[transport.protocolName] = [first, await stream(client, "24", first[0].task.id)];
}
console.log(JSON.stringify(results));
