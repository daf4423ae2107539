// What all parts of the page use. Content only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Signs that cannot be seen, or that turn the text round, get a picture of the same length.
export const visible = (text) =>
  text
    .replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, (sign) => String.fromCharCode(0x2400 + sign.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

export async function send(route, body, headers) {
  const response = await fetch(route, { method: "POST", headers, body }).catch(() => {
    throw new Error("The viewer has ended. Start `recordmill view` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const ask = (route, asked = {}) =>
  send(route, JSON.stringify(asked), { "content-type": "application/json" });

// Gives a function whose promise settles only if no later call has been made.
export function latest() {
  let calls = 0;
  return async (promise) => {
    const call = ++calls;
    await promise.catch(() => {});
    return call === calls ? promise : new Promise(() => {});
  };
}

export function showProblem(message) {
  byId("problem").textContent = message ?? "";
  byId("problem").hidden = !message;
}

export function select(list, item) {
  list.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
  if (!item) return list.removeAttribute("aria-activedescendant");
  item.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", item.id);
  item.scrollIntoView({ block: "nearest" });
}

export function fill(list, role, items) {
  for (const [at, item] of items.entries()) {
    item.id = `${list.id}-${at}`;
    item.role = role;
  }
  list.replaceChildren(...items);
  list.removeAttribute("aria-activedescendant");
}

const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

// Calls `choose` with the item that the mouse or a key picks. `leave` may take a step past either end.
export function navigate(list, choose, leave = () => false) {
  list.addEventListener("click", ({ target }) => target.closest("li") && choose(target.closest("li")));
  list.addEventListener("keydown", (event) => {
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const items = [...list.children].filter((item) => !item.hidden);
    const next = items.findIndex((item) => item.ariaSelected === "true") + step;
    if (!items.length || (!items[next] && leave(step))) return;
    choose(items[Math.max(0, Math.min(next, items.length - 1))]);
  });
}
