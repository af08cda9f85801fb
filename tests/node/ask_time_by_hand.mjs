// Usage: node ask_time_by_hand.mjs URL. Asks the time, fetches the task, and provokes two errors.
import { Message, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const client = await new ClientFactory().createFromUrl(process.argv[2]);
const parts = [{ text: "What time is it in Tokyo?" }];
const message = Message.fromJSON({ messageId: crypto.randomUUID(), role: "ROLE_USER", parts });

const sent = await client.sendMessage({ message });
const fetched = await client.getTask({ id: sent.id });
const errors = [
  await client.getTask({ id: "no-such-task" }).catch((error) => error.name),
  await client.cancelTask({ id: sent.id }).catch((error) => error.name),
];
console.log(JSON.stringify({ sent: Task.toJSON(sent), fetched: Task.toJSON(fetched), errors }));
