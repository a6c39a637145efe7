// The server's copy of a sound, which is sent once, and again only if the server has lost it.

import { call, unreachable } from "./api.js";

const takes = new WeakMap();

/** Resolves to the take's `key`, its `seconds`, and a `wav` that any browser plays. */
export function takeOf(file, task) {
  if (!takes.has(file)) {
    takes.set(file, send(file, task));
    takes.get(file).catch(() => takes.delete(file));
  }
  return takes.get(file);
}

/** Calls `use` with the key of the sound's take. */
export async function withTake({ file }, use) {
  const take = takeOf(file);
  try {
    return await use((await take).key);
  } catch (error) {
    if (error.status !== 410) throw error;
    if (takes.get(file) === take) takes.delete(file);
    return use((await takeOf(file)).key);
  }
}

async function send(audio, task) {
  const response = await call("studio/take", { audio }, task);
  return { ...JSON.parse(response.headers.get("Emoanim-Take")), wav: await response.blob().catch(unreachable) };
}
