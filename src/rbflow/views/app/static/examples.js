// Training examples, as a gallery of pictures or as a table.

import { button, cell, h, table, tag } from "./dom.js";

/** Cells that are the same as the `reference` values are dimmed, so the differences stand out. */
export function exampleRow(page, one, reference) {
  const name = button(one.name, () => page.tryExample(one.index), ".link");
  name.title = "Try this case";
  const cells = one.values.map((value, at) => cell(value, value === reference?.[at] ? ".same" : ""));
  return h("tr", h("td", one.picture && h("img.small", { src: one.picture, alt: "" }), name), h("td", tag(one.tag)), cells);
}

/** Beside its label, an image's folder says nothing new. */
export const briefName = ({ about }, { name }) => (about.noun === "image" ? name.split("/").at(-1) : name);

export const exampleHeader = ({ about }) => ["Example", about.target, ...about.columns];

export function examples(page, list, reference) {
  if (!list.length) return h("p.muted", page.about.off.examples ?? "There are none.");
  if (page.about.columns.length) {
    return table("Examples", exampleHeader(page), list.map((one) => exampleRow(page, one, reference)));
  }
  const figure = (one) => h("button.figure", { type: "button", title: `Try ${one.name}`, onclick: () => page.tryExample(one.index) },
    picture(one), tag(one.tag), h("small", briefName(page, one)));
  return h("div.gallery", list.map(figure));
}

export const picture = (one) => (one.picture ? h("img", { src: one.picture, alt: "" }) : h("span.gone", "The file is gone."));
