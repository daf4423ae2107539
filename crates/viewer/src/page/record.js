// One record: its raw text, its tree, and what the mapping makes of it.

import { ask, byId, element, fill, latest, navigate, select, visible } from "./common.js";

const [raw, tree, output] = ["raw", "tree", "output"].map(byId);
const [latestRecord, latestOutput] = [latest(), latest()];
let shown = { index: null, rows: [], marks: [] };

// `place` is a fault to go to, and `wanted` a text to look for.
export async function showRecord(index, { place, wanted } = {}) {
  const asked = { index, document: place?.document, byte: place?.fault.byte };
  shown = { index, ...(await latestRecord(ask("record", asked))) };
  const bytes = index === null ? "" : `bytes ${shown.bytes.start} to ${shown.bytes.end}`;
  byId("raw-note").textContent = shown.is_derived ? "as text, made from the file" : bytes;
  byId("tree-note").textContent = shown.is_cut_off ? "only its start; cut it into smaller records" : "";
  byId("rejection").textContent = `This record is rejected: ${shown.rejection}`;
  byId("rejection").hidden = !shown.rejection;
  drawRaw();
  drawTree();
  advise();
  raw.scrollTop = tree.scrollTop = 0;
  raw.querySelector(":not(.outside)")?.scrollIntoView({ block: "nearest" });
  if (place) showFault(place.fault);
  const has = (row) => row.value.toLowerCase().includes(wanted.toLowerCase());
  if (wanted) choose(shown.rows.findIndex(has));
  await showOutput();
}

function drawRaw() {
  const { own, rows, marks } = shown;
  const text = visible(shown.raw);
  const linked = rows.flatMap((row, at) => (row.span?.end > row.span?.start ? [{ ...row.span, at }] : []));
  const starts = new Map(linked.map((link) => [link.start, link]));
  const cuts = [0, own.start, own.end, text.length, ...linked.flatMap((link) => [link.start, link.end])];
  for (const [at] of marks) cuts.push(at, ...(starts.has(at) ? [] : [Math.min(at + 3, text.length)]));
  const sorted = [...new Set(cuts)].sort((a, b) => a - b);
  const isOneLine = !text.slice(own.start, own.end).trimEnd().includes("\n");
  let link;
  const pieces = sorted.map((start, at) => {
    link = starts.get(start) ?? (start < link?.end ? link : undefined);
    const piece = element("span", "", text.slice(start, sorted[at + 1]));
    piece.dataset.start = start;
    piece.classList.toggle("outside", start < own.start || start >= own.end);
    piece.classList.toggle("break", isOneLine && start > 0 && start === own.end && own.start < start);
    if (link) piece.dataset.row = link.at;
    if (link && rows[link.at].role === "segment") piece.classList.add("segment");
    if (isOneLine && start > 0 && (start === own.start || piece.matches(".segment")) && text[start - 1] !== "\n") {
      piece.classList.add("break");
    }
    for (const [, fault] of marks.filter(([at]) => at === start)) piece.classList.add(fault.severity);
    return piece;
  });
  raw.replaceChildren(...pieces);
}

function drawTree() {
  const items = shown.rows.map((row, at) => {
    const parts = ["key", "value", "name"].map((part) => element("span", part, visible(row[part])));
    const item = element("li", row.role, ...parts);
    item.style.setProperty("--depth", row.depth);
    item.ariaLevel = row.depth + 1;
    item.dataset.row = at;
    if (shown.rows[at + 1]?.depth > row.depth) item.ariaExpanded = !(row.key === "envelope" && !row.depth);
    return item;
  });
  fill(tree, "treeitem", items);
  hideFolded();
}

function hideFolded() {
  let folded = Infinity;
  for (const [at, { depth }] of shown.rows.entries()) {
    const item = tree.children[at];
    item.hidden = depth > folded;
    if (!item.hidden) folded = item.ariaExpanded === "false" ? depth : Infinity;
  }
}

const parentOf = (at) => shown.rows.findLastIndex((row, other) => other < at && row.depth < shown.rows[at].depth);

function light(pieces) {
  for (const piece of raw.querySelectorAll(".lit")) piece.classList.remove("lit");
  for (const piece of pieces) piece.classList.add("lit");
  pieces[0]?.scrollIntoView({ block: "nearest" });
  const starts = [...pieces].map((piece) => Number(piece.dataset.start));
  advise(shown.marks.filter(([at]) => starts.includes(at)).map(([, fault]) => fault));
}

function advise(faults = []) {
  const words = (fault) => element("div", "", element("b", fault.severity, visible(fault.message)), `\n${fault.help}`);
  byId("advice").replaceChildren(...faults.map(words));
  byId("advice").hidden = !faults.length;
}

function choose(at) {
  if (at < 0) return;
  for (let above = parentOf(at); above >= 0; above = parentOf(above)) tree.children[above].ariaExpanded = true;
  hideFolded();
  select(tree, tree.children[at]);
  light(raw.querySelectorAll(`[data-row="${at}"]`));
}

function choosePiece(piece) {
  if (piece?.dataset.row) choose(Number(piece.dataset.row));
  else if (piece?.dataset.start) light([piece]);
}

function showFault(fault) {
  const [at] = shown.marks.find(([, own]) => own.byte === fault.byte) ?? [];
  choosePiece(raw.querySelector(`[data-start="${at}"]`));
}

async function showOutput() {
  const text = byId("jq").value;
  const isDue = text.trim() && shown.index !== null;
  try {
    const values = await latestOutput(isDue ? ask("map", { index: shown.index, text }) : Promise.resolve(null));
    output.className = values?.length ? "" : "note";
    output.textContent = values?.length === 0 ? "The mapping yields nothing." : visible(values?.join("\n") ?? "");
  } catch (error) {
    output.className = "error";
    output.textContent = error.message;
  }
}

function fold(item, isOpen) {
  item.ariaExpanded = isOpen;
  hideFolded();
}

navigate(tree, (item) => choose(Number(item.dataset.row)));
tree.addEventListener("click", ({ target }) => {
  const item = target.closest("li[aria-expanded]");
  if (item) fold(item, item.ariaExpanded === "false");
});
tree.addEventListener("keydown", ({ key }) => {
  const item = tree.querySelector("[aria-selected=true]");
  if (key === "ArrowRight" && item?.ariaExpanded) fold(item, true);
  else if (key === "ArrowLeft" && item?.ariaExpanded === "true") fold(item, false);
  else if (key === "ArrowLeft" && item) choose(parentOf(Number(item.dataset.row)));
});
raw.addEventListener("click", ({ target }) => choosePiece(target));

let pause;
byId("jq").addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(showOutput, 250);
});
