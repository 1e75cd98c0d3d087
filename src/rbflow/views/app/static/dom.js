// Building the page. A string always becomes a text node, so no user's text is read as markup.

const SVG = new Set(["svg", "path", "circle", "g", "line"]);
const LONG_TEXT = 40;

/** h("p.muted", { onclick, style: {...}, title }, ...children). The attributes are optional. */
export function h(spec, ...children) {
  const [name, ...classes] = spec.split(".");
  const node = SVG.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.entries(value).forEach((pair) => node.style.setProperty(...pair));
    else if (isShown(value)) node.setAttribute(key, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isShown));
  return node;
}

const isShown = (value) => value !== null && value !== undefined && value !== false;

export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);

export const card = (title, ...parts) => h("section.card", { "aria-label": title }, h("h2", title), parts);

export const tag = ({ text, color }) => h("span.tag", { style: { "--color": color } }, text);

export const errorLine = () => h("p.error", { role: "alert" });

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const options = (texts, values = texts) => texts.map((text, at) => h("option", { value: values[at] }, text));

export const cell = (content, kind = "") => h(`td${kind}${content.length > LONG_TEXT ? ".long" : ""}`, content);

/** A table that scrolls by itself where the screen is narrow. */
export function table(label, header, rows) {
  const head = h("thead", h("tr", header.map((text) => h("th", { scope: "col" }, text))));
  const body = h("tbody", rows.map((row) => (row instanceof Node ? row : h("tr", row.map((content) => cell(content))))));
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, h("table", head, body));
}

/** A place to drop files, which is also a button that opens the file chooser. */
export function dropZone(label, content, onfiles, attributes) {
  const input = h("input.unseen", { type: "file", "aria-label": label, ...attributes });
  const take = (files) => files.length && onfiles([...files]);
  input.addEventListener("change", () => {
    take(input.files);
    input.value = "";
  });
  const hover = (event, over) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
  };
  const zone = h("label.drop", {
    ondragover: (event) => hover(event, true),
    ondragleave: (event) => hover(event, false),
    ondrop: (event) => {
      hover(event, false);
      take(event.dataTransfer.files);
    },
  }, input, content);
  return zone;
}
