// Telling the user what is going on, and what went wrong. Each part of the page has a slot for both.

export const $ = (id) => document.getElementById(id);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

const unready = new Map();
const notices = new Map();

/** Says why the page isn't ready. With no `reason`, this slot is no longer in the way. */
export function report(slot, reason) {
  if (reason) unready.set(slot, reason);
  else unready.delete(slot);
  const status = [...unready.values()].at(-1) ?? "Ready";
  if ($("status").textContent !== status) $("status").textContent = status;
}

/** Shows and returns a notice, in place of the slot's last. `kind` is "error" or "note". No `text` removes it. */
export function tell(slot, text, kind = "error") {
  if (notices.get(slot)?.isConnected && notices.get(slot).firstChild.data === text) return;
  notices.get(slot)?.remove();
  if (!text) return;
  const notice = element("p", { className: kind, role: kind === "error" ? "alert" : "status", textContent: text });
  notice.append(element("button", { textContent: "×", ariaLabel: "Dismiss", onclick: () => notice.remove() }));
  notices.set(slot, notice);
  $("notices").append(notice);
  $("messages").scrollTop = $("messages").scrollHeight; // On a phone, older notices may fill the box.
  return notice;
}

export const dismissAll = () => $("notices").replaceChildren();
