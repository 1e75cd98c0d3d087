// The parts of one case's answer: the prediction, the reasons, and the comparison with a pinned case.

import { worded } from "./controls.js";
import { h, table, tag } from "./dom.js";

export const headline = (answer) => [tag({ ...answer.tag, text: answer.headline }), " ", h("span.sure", answer.sure)];

export function verdict(answer) {
  const chance = (one) => [
    h("span", one.text),
    h("span.track", h("span.fill", { style: { width: `${100 * one.share}%`, background: one.color } })),
    h("span.number", one.chance),
  ];
  return [
    answer.chances.length > 0 && h("div.bars.chances", answer.chances.map(chance)),
    answer.novel && h("p.warning", answer.novelty),
    h("p.muted", answer.spread, " ", !answer.novel && answer.novelty),
  ];
}

export const reasons = (why) => [why.bars && bars(why.bars), why.remarks.map(remark)];

function bars({ what, caption, steps }) {
  const sizes = steps.map((step) => step.size);
  const [low, high] = [Math.min(0, ...sizes), Math.max(0, ...sizes)];
  const share = (size) => `${(100 * size) / (high - low || 1)}%`;
  const row = ({ name, size, text }) => {
    const style = { left: share(Math.min(size, 0) - low), width: share(Math.abs(size)) };
    const track = h("span.track.signed", { style: { "--zero": share(-low) } }, h(`span.fill.${size > 0 ? "up" : "down"}`, { style }));
    return [h("span", name), track, h("span.number", text)];
  };
  const key = [tag({ text: `raises ${what}`, color: "var(--up)" }), tag({ text: "lowers it", color: "var(--down)" })];
  return [h("p.key", key), h("div.bars", steps.map(row)), h("p.muted", caption)];
}

function remark({ text, pictures, marks }) {
  const marked = ([piece, pull]) =>
    pull ? h(`mark.${pull > 0 ? "up" : "down"}`, { style: { "--strength": `${55 * Math.abs(pull)}%` } }, piece) : piece;
  return h("div.remark",
    h("p", text),
    pictures.map((src, at) => h("img", { src, alt: at ? "Its heat map" : "The image" })),
    marks.length > 0 && h("blockquote", marks.map(marked)));
}

/** Both cases have a name, values, previews and an answer. */
export function comparison(columns, pinned, current) {
  const shown = (one, column) => {
    const src = one.previews[column.name];
    return src ? h("img.small", { src, alt: one.name }) : worded(column, one.values[column.name]);
  };
  const differing = columns.filter(({ name }) => pinned.values[name] !== current.values[name]);
  const rows = differing.map((column) => [column.name, shown(pinned, column), shown(current, column)]);
  return [
    h("div.comparison", table("Pinned and current case", ["", `Pinned: ${pinned.name}`, `Now: ${current.name}`],
      [["Prediction", headline(pinned.answer), headline(current.answer)], ...rows])),
    !rows.length && h("p.muted", "They are the same so far. Change a value, or pick another case."),
  ];
}
