// Draws a record's raw text, and lights parts of it.

import { byId, element } from "./common.js";

// A fault that has no extent is marked over so many characters, the length of a segment's tag.
const FAULT_LENGTH = 3;
const raw = byId("raw");
// The spans that the text is cut into, in order, each with its `start` and `end`.
let pieces = [];

// Gives a place that is in no row and has no extent something to show.
export function visibleSpans({ row, spans }, text) {
  if (row !== null) return spans;
  return spans.map(({ start, end }) => ({ start, end: end > start ? end : Math.min(start + FAULT_LENGTH, text.length) }));
}

// Cuts the text wherever a row, a fault, the choice or the record itself begins or ends.
export function drawRaw({ raw: text, own, rows, faults, chosen }) {
  const rowSpans = rows.flatMap((row, index) => row.spans.map((span) => ({ ...span, index })));
  const faultSpans = faults.flatMap((shown) => visibleSpans(shown, text).map((span) => ({ ...span, ...shown })));
  const all = [own, { start: 0, end: text.length }, ...rowSpans, ...faultSpans, ...(chosen ? visibleSpans(chosen, text) : [])];
  const cuts = [...new Set(all.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  const emptyStarts = new Set(all.filter(({ start, end }) => start === end).map(({ start }) => start));
  pieces = cuts.flatMap((start, index) => {
    const ends = [emptyStarts.has(start) ? start : undefined, cuts[index + 1]].filter((end) => end !== undefined);
    return ends.map((end) => ({ start, end, node: element("span", "", text.slice(start, end)) }));
  });

  for (const { start, end, node } of pieces) node.classList.toggle("outside", start < own.start || end > own.end);
  // The smallest span comes last and so wins, as a field does over its line.
  rowSpans.sort((a, b) => b.end - b.start - (a.end - a.start) || a.index - b.index);
  for (const span of rowSpans) {
    const { role, key } = rows[span.index];
    const isTag = role === "segment" && span.end - span.start === key.length;
    for (const node of nodesIn(span)) {
      node.dataset.row = span.index;
      node.classList.toggle("tag", isTag);
      node.classList.toggle("line", role === "segment" && !isTag);
    }
  }
  for (const span of faultSpans) {
    for (const node of nodesIn(span)) node.classList.add(span.fault.is_error ? "error" : "warning");
  }
  // A record without line breaks is drawn with a break before each segment.
  if (!text.slice(own.start, own.end).trimEnd().includes("\n")) {
    const segmentStarts = rowSpans.filter(({ index }) => rows[index].role === "segment").map(({ start }) => start);
    for (const start of [own.start, ...segmentStarts]) {
      const startsLine = start === 0 || /\n\s*$/.test(text.slice(Math.max(0, start - 80), start));
      if (!startsLine) pieces[firstPieceAt(start)]?.node.classList.add("break");
    }
  }
  raw.replaceChildren();
  for (const { node } of pieces) raw.append(node);
  raw.scrollTop = 0;
  raw.querySelector(":not(.outside)")?.scrollIntoView({ block: "nearest" });
}

// The index of the first piece that begins at or after `start`.
function firstPieceAt(start) {
  let [low, high] = [0, pieces.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (pieces[middle].start < start) low = middle + 1;
    else high = middle;
  }
  return low;
}

// An empty piece belongs only to an empty span.
function nodesIn({ start, end }) {
  const nodes = [];
  for (let index = firstPieceAt(start); pieces[index]?.end <= end; index++) {
    if (start === end || pieces[index].end > pieces[index].start) nodes.push(pieces[index].node);
  }
  return nodes;
}

export function light(spans) {
  for (const node of raw.querySelectorAll(".lit")) node.classList.remove("lit");
  const nodes = spans.flatMap(nodesIn);
  for (const node of nodes) node.classList.add("lit");
  nodes[0]?.scrollIntoView({ block: "nearest" });
}

// The row that an arrow key leads to from the lit text. Left and right go by values, up and down by lines.
export function rowAfterKey(key) {
  const isForward = key === "ArrowRight" || key === "ArrowDown" || key === "Home";
  const inOrder = isForward ? pieces : pieces.toReversed();
  const isLit = ({ node }) => node.classList.contains("lit");
  const litIndex = key === "Home" || key === "End" ? -1 : inOrder.findIndex(isLit);
  const litRow = inOrder[litIndex]?.node.dataset.row;
  let needsNewLine = litIndex >= 0 && (key === "ArrowDown" || key === "ArrowUp");
  for (const [index, { node }] of inOrder.entries()) {
    if (index < litIndex || (litIndex < 0 && node.matches(".outside"))) continue;
    if (isForward && index > litIndex && node.matches(".break")) needsNewLine = false;
    // The padding between a line's fields belongs to the line, and is passed over.
    const isStop = node.dataset.row && node.dataset.row !== litRow && !node.matches(".line");
    if (isStop && !needsNewLine) return Number(node.dataset.row);
    if (node.textContent.includes("\n") || (!isForward && node.matches(".break"))) needsNewLine = false;
  }
}
