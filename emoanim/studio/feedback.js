// Telling the user what is going on, and what went wrong.

const [status, alert] = ["status", "error"].map((id) => document.getElementById(id));
const doing = [];

export function complain(error) {
  if (error.name === "AbortError") return;
  alert.textContent = error.message;
  alert.hidden = false;
}

export async function busy(what, work) {
  doing.push(what);
  status.textContent = what;
  alert.hidden = true;
  try {
    await work();
  } catch (error) {
    complain(error);
  }
  doing.splice(doing.indexOf(what), 1);
  status.textContent = doing.at(-1) ?? "Ready";
}

alert.onclick = () => (alert.hidden = true);
