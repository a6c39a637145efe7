// Calls to the server, with its token once it has asked for one.

import { $ } from "./feedback.js";

let token = sessionStorage.getItem("token") ?? "";
let signingIn = null;

/** Posts `fields` as a form, or a string as it is. An error that is worth a retry has `mayPass`. */
export async function call(path, fields, { signal, warn } = {}) {
  const sent = token;
  const options = { signal, headers: sent ? { Authorization: `Bearer ${sent}` } : {} };
  if (fields) Object.assign(options, { method: "POST", body: typeof fields === "string" ? fields : asForm(fields) });
  const response = await fetch(path, options).catch(unreachable);
  const { status } = response;
  if (status === 401) {
    if (sent === token) await (signingIn ??= askForToken(sent).finally(() => (signingIn = null)));
    return call(path, fields, { signal, warn });
  }
  if (!response.ok) {
    const { detail = `The server answered with error ${status}.` } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(detail), { status, mayPass: status >= 500 || status === 408 });
  }
  for (const note of JSON.parse(response.headers.get("Emoanim-Warnings") ?? "[]")) warn?.(note);
  return response;
}

export const json = async (...args) => (await call(...args)).json().catch(unreachable);
export const blob = async (...args) => (await call(...args)).blob().catch(unreachable);
export const asset = async (name, task) => new File([await blob(`static/${name}`, null, task)], name);
export const withQuery = (path, fields) => `${path}?${new URLSearchParams(fields)}`;

export function unreachable(error) {
  throw error instanceof TypeError ? Object.assign(new Error("Can't reach the server."), { mayPass: true }) : error;
}

/** Returns a token that the server has just accepted, for a socket, which can't tell why it is refused. */
export async function checkedToken() {
  await call("v1/info");
  return token;
}

function asForm(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value != null) form.append(name, value);
  return form;
}

async function askForToken(refused) {
  $("wrong-token").hidden = !refused;
  $("sign-in").showModal();
  $("token").select();
  await new Promise((resolve) => $("sign-in").addEventListener("close", resolve, { once: true }));
  token = $("token").value.replace(/[^!-~]/g, "");
  sessionStorage.setItem("token", token);
}
