// Choosing a case from the file, by its id or by its prediction.

import { attempt, following, get } from "./api.js";
import { count, errorLine, fill, h, tag } from "./dom.js";

export function picker(about, onpick) {
  const error = errorLine();
  const list = h("div.matches", { hidden: true });
  const pictures = about.noun === "image";
  const hint = pictures ? "A file or folder name" : `An id${about.classes.length ? " or a prediction" : ""}`;
  let matches = [];

  const pick = (one) => attempt(error, async () => {
    input.focus();
    list.hidden = true;
    onpick(await get("case", { listing: one.listing, at: one.at }));
  });

  const find = async () => {
    const found = await get("cases", { text: input.value });
    matches = found.cases;
    const rest = found.count - matches.length;
    fill(
      list,
      matches.map((one) => h("button.match", { type: "button", onclick: () => pick(one) },
        one.picture && h("img", { src: one.picture, alt: "" }), h("span", one.name), one.origin && h("small", one.origin), one.tag && tag(one.tag))),
      h("p.muted", found.count ? rest > 0 && `Type to search ${count(rest, `more ${about.noun}`)}.` : "Nothing matches."),
    );
  };
  const search = following(() => attempt(error, find));
  const open = () => {
    list.hidden = false;
    search();
  };

  const onkeydown = async (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (list.hidden) open();
      else stops[stops.indexOf(document.activeElement) + step]?.focus();
    } else if (event.key === "Escape") {
      input.focus();
      list.hidden = true;
    } else if (event.key === "Enter" && event.target === input) {
      await attempt(error, find);
      if (matches.length) pick(matches[0]);
    }
  };

  const input = h("input", { type: "search", id: "picker", placeholder: hint, autocomplete: "off", oninput: open, onclick: open });
  const label = h("label", { for: "picker" }, `Pick ${pictures ? "an image" : "a row"} from ${about.origin}`);
  const node = h("div.picker", { onkeydown, onfocusout: (event) => node.contains(event.relatedTarget) || (list.hidden = true) },
    label, input, list, error);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Safari gives a button no focus.
  return node;
}
