// One control for each column, with its lock and its message.

import { attempt, upload } from "./api.js";
import { button, dropZone, fill, h, options } from "./dom.js";

const DAY = /^\d{4}-\d\d-\d\d$/;
const FLAGS = new Map([["0", "no"], ["1", "yes"]]);
const SHACKLES = { true: "M5 7V5a3 3 0 0 1 6 0v2", false: "M5 7V4a3 3 0 0 1 6 0" };
let made = 0;

/** A value as a person reads it. */
export function worded(column, value) {
  if (value === "") return "missing";
  if (column.kind === "picture") return "an image";
  return (column.kind === "flag" && FLAGS.get(value)) || value;
}

export class Control {
  /** `onchange` gets the value and any preview, and `onlock` whether the column is now locked. */
  constructor(column, limits, onchange, onlock) {
    Object.assign(this, { column, limits, onchange, id: `control-${made++}` });
    this.message = h("p.message", { id: `${this.id}-message`, "aria-live": "polite" });
    this.was = h("span.was");
    this.lock = column.movable && button("", () => onlock(!this.locked), ".lock");
    const label = h("label", { for: this.id }, column.name, column.unit && h("span.muted", ` (${column.unit})`));
    const entry = h("div.entry", this[column.kind](), this.lock);
    this.node = h("div.control", h("div.label", label, this.was), entry, this.message);
  }

  set(value, original, preview) {
    const { input, column } = this;
    if (column.kind === "picture") {
      fill(this.preview, preview && h("img", { src: preview, alt: "The chosen image" }));
    } else if (input.value !== value) {
      if (input.options && ![...input.options].some((one) => one.value === value)) input.append(...options([value]));
      if (input.type === "date" && value && !DAY.test(value)) input.type = "text";
      input.value = value;
    }
    const changed = column.kind !== "picture" && value !== original;
    this.was.textContent = changed ? (column.kind === "text" ? "changed" : `was ${worded(column, original)}`) : "";
  }

  setLocked(locked) {
    this.locked = locked;
    if (!this.lock) return;
    this.lock.setAttribute("aria-pressed", locked);
    this.lock.setAttribute("aria-label", `Lock ${this.column.name}`);
    this.lock.title = locked ? "Locked: the search for a change leaves this alone" : "Lock this in the search for a change";
    const shapes = [h("path", { d: SHACKLES[locked] }), h("path.body", { d: "M3.5 7h9v7h-9z" })];
    fill(this.lock, h("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, shapes));
  }

  tell(text = "", isError = false) {
    this.message.textContent = text;
    this.message.classList.toggle("wrong", isError);
    this.input?.setAttribute("aria-invalid", isError);
  }

  /** The slider follows what is typed, but not while it is being moved. */
  setStop(stop) {
    if (this.range && stop !== undefined && document.activeElement !== this.range) {
      this.range.value = stop;
      this.range.setAttribute("aria-valuetext", this.column.options[stop]);
    }
  }

  field(spec, attributes, ...children) {
    const own = { id: this.id, "aria-describedby": this.message.id, autocomplete: "off" };
    this.input = h(spec, { ...own, ...attributes, oninput: () => this.onchange(this.input.value) }, children);
    return this.input;
  }

  slider() {
    const stops = this.column.options;
    const oninput = () => {
      this.range.setAttribute("aria-valuetext", stops[this.range.value]);
      this.onchange(stops[this.range.value]);
    };
    const label = `${this.column.name} slider`;
    this.range = h("input", { type: "range", max: stops.length - 1, "aria-label": label, oninput });
    const type = stops.every((stop) => DAY.test(stop)) ? "date" : "text";
    const long = type === "date" || stops.some((stop) => stop.length > 9);
    return [this.range, this.field(long ? "input.long" : "input.short", { type, placeholder: "missing" })];
  }

  flag() {
    return this.choice();
  }

  choice() {
    const values = [...this.column.options, ""];
    return this.field("select", {}, options(values.map((value) => worded(this.column, value)), values));
  }

  suggest() {
    const list = h("datalist", { id: `${this.id}-list` }, options(this.column.options));
    return [this.field("input", { type: "text", list: list.id, placeholder: "missing" }), list];
  }

  text() {
    return this.field("textarea", { rows: 4, placeholder: "missing" });
  }

  picture() {
    this.preview = h("span");
    const take = ([file]) => {
      this.tell("", true);
      attempt(this.message, async () => {
        const { key, preview } = await upload(file, this.limits.bytes, true);
        this.onchange(key, preview);
      });
    };
    const content = [this.preview, h("span", "Drop an image here, or ", h("u", "choose one"))];
    return dropZone(this.column.name, content, take, { id: this.id, accept: "image/*" });
  }
}
