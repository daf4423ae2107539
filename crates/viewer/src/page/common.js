// Helpers that all parts of the page use. Text from an input only ever becomes text nodes, never HTML.

export const byId = (id) => document.getElementById(id);

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Replaces control characters, and those that change the direction of writing, with visible ones.
// The length stays the same, so that positions in the text stay right.
export const printable = (text) =>
  text
    .replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, (sign) => String.fromCharCode(0x2400 + sign.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

export async function post(route, body, headers) {
  const response = await fetch(route, { method: "POST", headers, body }).catch(() => {
    throw new Error("The viewer has ended. Start `recordmill view` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const request = (route, params = {}) =>
  post(route, JSON.stringify(params), { "content-type": "application/json" });

// Returns a wrapper for promises, of which only the latest ever resolves. A slow answer to an
// earlier request then cannot overwrite a newer one.
export function latestOnly() {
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

export function selectItem(list, item) {
  list.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
  if (!item) return list.removeAttribute("aria-activedescendant");
  item.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", item.id);
  item.scrollIntoView({ block: "nearest" });
}

export function fillList(list, role, items) {
  for (const [index, item] of items.entries()) {
    item.id = `${list.id}-${index}`;
    item.role = role;
  }
  list.replaceChildren(...items);
  list.removeAttribute("aria-activedescendant");
}

const KEY_STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

// Calls `pick` with the item that the mouse or a key picks. A step past either end is offered to
// `stepOutside`, which returns true if it has taken it.
export function onPick(list, pick, stepOutside = () => false) {
  list.addEventListener("click", ({ target }) => {
    const item = target.closest("li");
    if (item) pick(item);
  });
  list.addEventListener("keydown", (event) => {
    const step = KEY_STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const items = [...list.children].filter((item) => !item.hidden);
    const next = items.findIndex((item) => item.ariaSelected === "true") + step;
    if (!items.length || (!items[next] && stepOutside(step))) return;
    pick(items[Math.max(0, Math.min(next, items.length - 1))]);
  });
}
