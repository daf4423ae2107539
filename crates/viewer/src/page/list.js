// A list of any length that is shown a page at a time, and what it shares with the tree.

import { byId, digits, drawPager, latestOnly, onPageTurn } from "./common.js";

// The server lists this many at a time.
export const PAGE_SIZE = 100;

export const KEY_STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

export const clamp = (index, length) => Math.max(0, Math.min(index, length - 1));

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
    item.setAttribute("role", role);
  }
  list.replaceChildren(...items);
  list.removeAttribute("aria-activedescendant");
}

// Its source has three functions: `load(first)` gives a page's entries, `draw(entry)` gives an item,
// and `open(entry)` shows what the user has picked. It may also have `describe(total)` for the pager.
export class PagedList {
  #latest = latestOnly();
  #entries = [];
  // The first index of the page that is drawn, and of the one that was asked for last.
  #drawnFirst = 0;
  #first = 0;
  // Whether the selected entry is to be opened, once its page has come.
  #isPicked = false;
  total = 0;
  // The index of the selected entry, or -1.
  current = -1;

  constructor(id) {
    this.list = byId(id);
    this.pager = byId(`${id}-pager`);
    onPageTurn(this.pager, (by) => this.#load(Math.max(0, this.#first + by * PAGE_SIZE)));
    this.list.addEventListener("click", ({ target }) => {
      const item = target.closest("li");
      if (item) this.pick(this.#drawnFirst + [...this.list.children].indexOf(item));
    });
    this.list.addEventListener("keydown", (event) => {
      const step = event.key === "Enter" ? 0 : KEY_STEPS[event.key];
      if (step === undefined) return;
      event.preventDefault();
      this.step(step);
    });
  }

  reset(source) {
    this.source = source;
    this.#latest();
    this.#first = 0;
    this.total = 0;
    this.current = -1;
    this.#isPicked = false;
    this.#draw(0, []);
  }

  // Fetches what has come since, if the page has room for it.
  grow(total) {
    const lacksEntries = total > this.total && this.total < this.#first + PAGE_SIZE;
    this.total = total;
    if (lacksEntries) this.#load(this.#first);
    else this.#drawPager();
  }

  get isBusy() {
    return this.#isPicked;
  }

  // Moves the selection, and opens nothing.
  select(index) {
    this.current = index;
    const first = index - (index % PAGE_SIZE);
    const isDrawn = first === this.#first && first === this.#drawnFirst && this.#entries[index - first];
    if (isDrawn) this.#drawSelection();
    else this.#load(first);
  }

  pick(index) {
    this.#isPicked = true;
    this.select(index);
  }

  step(by) {
    if (this.total) this.pick(clamp(this.current + by, this.total));
  }

  async #load(first) {
    this.#first = first;
    this.#draw(first, await this.#latest(this.source.load(first)));
  }

  #draw(first, entries) {
    this.#drawnFirst = first;
    this.#entries = entries;
    fillList(this.list, "option", entries.map(this.source.draw));
    this.list.scrollTop = 0;
    this.#drawSelection();
    this.#drawPager();
  }

  #drawSelection() {
    const index = this.current - this.#drawnFirst;
    selectItem(this.list, this.list.children[index]);
    if (!this.#isPicked || !this.#entries[index]) return;
    this.#isPicked = false;
    this.source.open(this.#entries[index]);
  }

  #drawPager() {
    const first = this.#drawnFirst;
    const end = Math.min(first + PAGE_SIZE, this.total);
    const all = this.source.describe?.(this.total) ?? digits(this.total);
    const part = this.total > PAGE_SIZE ? `${digits(first + 1)}–${digits(end)} of ` : "";
    drawPager(this.pager, part + all, first > 0, end < this.total);
  }
}
