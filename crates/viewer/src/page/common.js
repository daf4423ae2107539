// Helpers that all parts of the page use. Text from an input only ever becomes text nodes, never HTML.

export const byId = (id) => document.getElementById(id);

export const digits = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;

// Joins the parts that are not empty or false.
export const facts = (...parts) => parts.filter(Boolean).join(" · ");

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// A promise that is never settled, for work whose result is no longer wanted.
export const never = () => new Promise(() => {});

// Replaces control characters, and those that change the direction of writing, with visible ones.
// The length stays the same, so that positions in the text stay right.
export const printable = (text) =>
  text
    .replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, (sign) => String.fromCharCode(0x2400 + sign.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.map((child) => (child instanceof Node ? child : printable(String(child)))));
  return node;
}

// Hides the node if there is no text.
export function showText(node, text) {
  const shown = printable(text || "");
  if (node.textContent !== shown) node.textContent = shown;
  node.hidden = !text;
}

// Leaves the options alone if they are the same, so that an open list stays open.
export function offer(list, values, labelOf = (value) => value) {
  const isSame = JSON.stringify([...list.options].map((option) => option.value)) === JSON.stringify(values);
  if (!isSame) list.replaceChildren(...values.map((value) => new Option(labelOf(value), value)));
}

export async function post(route, body, headers) {
  const failAsEnded = () => {
    throw new Error("The viewer has ended. Start `recordmill view` again.");
  };
  const response = await fetch(route, { method: "POST", headers, body }).catch(failAsEnded);
  // The connection may also end in the middle of an answer.
  const text = await response.text().catch(failAsEnded);
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return JSON.parse(text);
}

export const request = (route, params = {}) =>
  post(route, JSON.stringify(params), { "content-type": "application/json" });

// Returns a wrapper for promises, of which only the latest is ever settled. A slow answer to an
// earlier request then cannot overwrite a newer one. Without a promise, it drops the one that is open.
export function latestOnly() {
  let calls = 0;
  return async (promise) => {
    const call = ++calls;
    await promise?.catch(() => {});
    return call === calls ? promise : never();
  };
}

export function showProblem(message) {
  byId("problem").firstElementChild.textContent = printable(message ?? "");
  byId("problem").hidden = !message;
}

// A button at an end stays focusable, since a disabled one would drop the keyboard's place.
export function drawPager(form, text, hasEarlier, hasLater) {
  const { back, forth, range } = form.elements;
  range.value = text;
  back.setAttribute("aria-disabled", !hasEarlier);
  forth.setAttribute("aria-disabled", !hasLater);
}

// Calls `turn` with -1 or 1.
export function onPageTurn(form, turn) {
  for (const [button, by] of [[form.elements.back, -1], [form.elements.forth, 1]]) {
    button.onclick = () => button.getAttribute("aria-disabled") === "true" || turn(by);
  }
}

// Returns a function that draws `data` into `container` unless that is there already. The keyboard's
// focus goes to the node with the same `data-key`, so that a refresh does not disturb the user.
export function redrawer(container, draw) {
  let drawn;
  return (data) => {
    const text = JSON.stringify(data);
    if (text === drawn) return;
    drawn = text;
    const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
    container.replaceChildren(...draw(data));
    if (key) container.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  };
}

export function button(key, onclick, ...children) {
  const node = Object.assign(element("button", "", ...children), { onclick });
  node.dataset.key = key;
  return node;
}
