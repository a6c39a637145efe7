// Calls to the server, with its token once it has asked for one.

let token = sessionStorage.getItem("token") ?? "";

export async function call(path, fields, signal) {
  const options = { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} };
  if (fields) {
    options.method = "POST";
    options.body = new FormData();
    for (const [name, value] of Object.entries(fields)) options.body.append(name, value ?? "");
  }
  const response = await fetch(path, options).catch((error) => {
    throw error instanceof TypeError ? new Error("Can't reach the server.") : error;
  });
  if (response.status === 401) {
    await askForToken();
    return call(path, fields, signal);
  }
  if (!response.ok) {
    throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
  }
  return response;
}

export const json = async (...args) => (await call(...args)).json();

export function openSocket(path, fields) {
  const url = new URL(`${path}?${new URLSearchParams({ ...fields, token })}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  return new WebSocket(url);
}

async function askForToken() {
  const dialog = document.getElementById("sign-in");
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  token = document.getElementById("token").value.replace(/[^!-~]/g, "");
  sessionStorage.setItem("token", token);
}
