// One suspect beside its nearest examples.

import { h, table, tag } from "./dom.js";
import { exampleHeader, exampleRow, examples, picture } from "./examples.js";

export function evidence(page, { example, groups }) {
  if (!page.about.columns.length) {
    return h("div.lineup",
      h("div.suspect", picture(example)),
      h("div", groups.map((group) => [h("h3", group.title), examples(page, group.examples)])));
  }
  const header = exampleHeader(page);
  const own = exampleRow(page, example);
  own.classList.add("own");
  const section = ({ title, examples: list }) => [
    h("tr.heading", h("th", { colspan: header.length, scope: "colgroup" }, title)),
    ...list.map((one) => exampleRow(page, one, example.values)),
  ];
  return table("The example and its neighbours", header, [own, ...groups.flatMap(section)]);
}

export function doubt(about, item) {
  if (!item.suggested) return h("p.sentence", "It is recorded as ", tag(item.tag), ". It was never held out, so the model has no second opinion.");
  if (about.classes.length && item.tag.text === item.suggested.text) {
    return h("p.sentence", "It is recorded as ", tag(item.tag), ", and the model agrees. Labels from here on are probably right.");
  }
  return h("p.sentence", "It is recorded as ", tag(item.tag), ". A model that never saw it says ", tag(item.suggested), ".");
}

export function outcome(decision) {
  if (!decision) return null;
  return { keep: "kept", remove: "to be removed", correct: `corrected to ${decision.tag?.text}` }[decision.action];
}
