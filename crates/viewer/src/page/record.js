// One record: its raw text, its tree, and what the mapping makes of it.

import { byId, element, fillList, latestOnly, onPick, printable, request, selectItem } from "./common.js";

const raw = byId("raw");
const tree = byId("tree");
const output = byId("output");
const latestRecord = latestOnly();
const latestOutput = latestOnly();
// The server's `RecordDetail` of the record that is shown, with its index.
let shown = { index: null, rows: [], marks: [] };

// `listedFault` is an entry of the list of faults to go to, and `wanted` a text to look for.
export async function showRecord(index, { listedFault, wanted } = {}) {
  const params = { index, document: listedFault?.document, byte: listedFault?.fault.byte };
  shown = { index, ...(await latestRecord(request("record", params))) };
  const bytes = index === null ? "" : `bytes ${shown.bytes.start} to ${shown.bytes.end}`;
  byId("raw-note").textContent = shown.is_derived ? "as text, made from the file" : bytes;
  byId("tree-note").textContent = shown.is_cut_off ? "only its start; cut it into smaller records" : "";
  byId("rejection").textContent = `This record is rejected: ${shown.rejection}`;
  byId("rejection").hidden = !shown.rejection;
  drawRaw();
  drawTree();
  showAdvice();
  raw.scrollTop = tree.scrollTop = 0;
  raw.querySelector(":not(.outside)")?.scrollIntoView({ block: "nearest" });
  if (listedFault) showFault(listedFault.fault);
  const hasWanted = (row) => row.value.toLowerCase().includes(wanted.toLowerCase());
  if (wanted) selectRow(shown.rows.findIndex(hasWanted));
  await showOutput();
}

// Cuts the raw text into pieces wherever a row, a fault or the record itself begins or ends.
function drawRaw() {
  const { own: recordSpan, rows, marks } = shown;
  const text = printable(shown.raw);
  const linked = rows.flatMap((row, rowIndex) => (row.span?.end > row.span?.start ? [{ ...row.span, rowIndex }] : []));
  const starts = new Map(linked.map((link) => [link.start, link]));
  const cuts = [0, recordSpan.start, recordSpan.end, text.length, ...linked.flatMap((link) => [link.start, link.end])];
  for (const [position] of marks) {
    cuts.push(position);
    // A fault at no row is marked over three characters, the length of a segment's tag.
    if (!starts.has(position)) cuts.push(Math.min(position + 3, text.length));
  }
  const sorted = [...new Set(cuts)].sort((a, b) => a - b);
  // A record without line breaks is drawn with a break before each segment.
  const isOneLine = !text.slice(recordSpan.start, recordSpan.end).trimEnd().includes("\n");
  let link;
  const pieces = sorted.map((start, index) => {
    link = starts.get(start) ?? (start < link?.end ? link : undefined);
    const piece = element("span", "", text.slice(start, sorted[index + 1]));
    piece.dataset.start = start;
    piece.classList.toggle("outside", start < recordSpan.start || start >= recordSpan.end);
    piece.classList.toggle("break", isOneLine && start > 0 && start === recordSpan.end && recordSpan.start < start);
    if (link) piece.dataset.row = link.rowIndex;
    if (link && rows[link.rowIndex].role === "segment") piece.classList.add("segment");
    if (isOneLine && start > 0 && (start === recordSpan.start || piece.matches(".segment")) && text[start - 1] !== "\n") {
      piece.classList.add("break");
    }
    for (const [, fault] of marks.filter(([position]) => position === start)) piece.classList.add(fault.severity);
    return piece;
  });
  raw.replaceChildren(...pieces);
}

function drawTree() {
  const items = shown.rows.map((row, rowIndex) => {
    const parts = ["key", "value", "name"].map((part) => element("span", part, printable(row[part])));
    const item = element("li", row.role, ...parts);
    item.style.setProperty("--depth", row.depth);
    item.ariaLevel = row.depth + 1;
    item.dataset.row = rowIndex;
    if (shown.rows[rowIndex + 1]?.depth > row.depth) item.ariaExpanded = !(row.key === "envelope" && !row.depth);
    return item;
  });
  fillList(tree, "treeitem", items);
  hideFolded();
}

function hideFolded() {
  let foldedDepth = Infinity;
  for (const [rowIndex, { depth }] of shown.rows.entries()) {
    const item = tree.children[rowIndex];
    item.hidden = depth > foldedDepth;
    if (!item.hidden) foldedDepth = item.ariaExpanded === "false" ? depth : Infinity;
  }
}

const parentOf = (rowIndex) => shown.rows.findLastIndex((row, other) => other < rowIndex && row.depth < shown.rows[rowIndex].depth);

function highlight(pieces) {
  for (const piece of raw.querySelectorAll(".lit")) piece.classList.remove("lit");
  for (const piece of pieces) piece.classList.add("lit");
  pieces[0]?.scrollIntoView({ block: "nearest" });
  const starts = [...pieces].map((piece) => Number(piece.dataset.start));
  showAdvice(shown.marks.filter(([position]) => starts.includes(position)).map(([, fault]) => fault));
}

function showAdvice(faults = []) {
  const advice = (fault) => element("div", "", element("b", fault.severity, printable(fault.message)), `\n${fault.help}`);
  byId("advice").replaceChildren(...faults.map(advice));
  byId("advice").hidden = !faults.length;
}

function selectRow(rowIndex) {
  if (rowIndex < 0) return;
  for (let above = parentOf(rowIndex); above >= 0; above = parentOf(above)) tree.children[above].ariaExpanded = true;
  hideFolded();
  selectItem(tree, tree.children[rowIndex]);
  highlight(raw.querySelectorAll(`[data-row="${rowIndex}"]`));
}

function selectPiece(piece) {
  if (piece?.dataset.row) selectRow(Number(piece.dataset.row));
  else if (piece?.dataset.start) highlight([piece]);
}

function showFault(fault) {
  const [position] = shown.marks.find(([, marked]) => marked.byte === fault.byte) ?? [];
  selectPiece(raw.querySelector(`[data-start="${position}"]`));
}

async function showOutput() {
  const text = byId("jq").value;
  const canMap = text.trim() && shown.index !== null;
  try {
    const values = await latestOutput(canMap ? request("map", { index: shown.index, text }) : Promise.resolve(null));
    output.className = values?.length ? "" : "note";
    output.textContent = values?.length === 0 ? "The mapping yields nothing." : printable(values?.join("\n") ?? "");
  } catch (error) {
    output.className = "error";
    output.textContent = error.message;
  }
}

function setExpanded(item, isOpen) {
  item.ariaExpanded = isOpen;
  hideFolded();
}

onPick(tree, (item) => selectRow(Number(item.dataset.row)));
tree.addEventListener("click", ({ target }) => {
  const item = target.closest("li[aria-expanded]");
  if (item) setExpanded(item, item.ariaExpanded === "false");
});
tree.addEventListener("keydown", ({ key }) => {
  const item = tree.querySelector("[aria-selected=true]");
  if (key === "ArrowRight" && item?.ariaExpanded) setExpanded(item, true);
  else if (key === "ArrowLeft" && item?.ariaExpanded === "true") setExpanded(item, false);
  else if (key === "ArrowLeft" && item) selectRow(parentOf(Number(item.dataset.row)));
});
raw.addEventListener("click", ({ target }) => selectPiece(target));

let typingTimer;
byId("jq").addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(showOutput, 250);
});
