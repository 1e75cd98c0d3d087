// "Try a case": the controls, and the answer that follows them.

import { comparison, headline, reasons, verdict } from "./answer.js";
import { Refusal, attempt, following, get, post } from "./api.js";
import { Changes } from "./changes.js";
import { Control, worded } from "./controls.js";
import { button, card, errorLine, fill, h, tag } from "./dom.js";
import { examples } from "./examples.js";
import { picker } from "./picker.js";

const FIRST_CONTROLS = 14;
const STORED = `case ${location.pathname}`;

export class CaseTab {
  constructor(page) {
    this.page = page;
    this.about = page.about;
    this.state = { locked: [], pinned: null, ...JSON.parse(sessionStorage.getItem(STORED)) };
    if (this.state.version !== this.about.version) Object.assign(this.state, { version: this.about.version, pinned: null });
    this.ask = following(() => this.answer());
    this.explain = following(() => attempt(this.parts.whyError, () => this.showReasons()));
    this.controls = this.about.controls.map((column) => new Control(column, this.about.limits,
      (value, preview) => this.change({ [column.name]: value }, preview && { [column.name]: preview }),
      (locked) => this.lock(column.name, locked)));
    this.changes = new Changes(this.about, () => ({ ...this.question, locked: this.state.locked }), (values) => {
      this.pin(this.current);
      this.change(values);
      this.parts.headline.focus();
    });
    this.node = this.layout();
    if (this.state.values) this.update();
    else this.start();
  }

  layout() {
    const { about } = this;
    const parts = Object.fromEntries(["name", "verdict", "reasons", "pinned", "similar"].map((key) => [key, h("div")]));
    this.parts = Object.assign(parts, {
      error: errorLine(),
      whyError: errorLine(),
      headline: h("p.headline", { role: "status", tabindex: -1 }),
      sentence: h("p.sentence"),
      spread: h("p.muted"),
      brief: h("p.brief", { "aria-hidden": "true" }),
    });
    const follow = (seen) => parts.brief.classList.toggle("needed", !seen.at(-1).isIntersecting);
    new IntersectionObserver(follow, { rootMargin: "-80px 0px 0px" }).observe(parts.headline);
    const [first, rest] = [this.controls.slice(0, FIRST_CONTROLS), this.controls.slice(FIRST_CONTROLS)];
    this.more = h("details", { hidden: !rest.length }, h("summary", `${rest.length} more, which matter less`), rest.map((one) => one.node));
    this.pinnedCard = card("Comparison", parts.pinned, button("Unpin", () => this.pin(null), ".corner"));
    this.pinnedCard.hidden = true;
    this.answers = h("div.stack.answers", { hidden: true },
      card("Prediction", parts.headline, parts.sentence, parts.verdict, parts.spread, button("Pin to compare", () => this.pin(this.current), ".corner")),
      this.pinnedCard,
      h("div.pair", card("Why", parts.whyError, parts.reasons), about.noun !== "image" && this.changes.node),
      card(`The real ${about.noun}s that the model finds most similar`, parts.similar));
    const actions = about.noun !== "image" && h("p.row",
      button("Reset the values", () => this.change(this.state.original), ".link"),
      button("Type in a new case", () => this.startTypical(), ".link"));
    return h("div.split",
      card("The case", about.origin && picker(about, (one) => this.take(one)), parts.name, actions,
        first.map((one) => one.node), this.more, this.parts.brief),
      h("div", this.parts.error, this.answers));
  }

  async start() {
    const first = this.about.origin && (await attempt(this.parts.error, () => get("case", { at: 0 })));
    if (this.state.values) return;
    if (first) this.take(first);
    else this.startTypical();
  }

  startTypical() {
    const values = Object.fromEntries(this.about.controls.map((column) => [column.name, column.usual]));
    this.take({ name: "a new case", values, previews: {}, recorded: null });
  }

  take({ name, values, previews, recorded }) {
    Object.assign(this.state, { name, values, original: values, previews, recorded });
    this.update();
  }

  change(values, previews) {
    const { state } = this;
    if (previews && this.about.noun === "image") return this.take({ name: "your image", values, previews, recorded: null });
    state.values = { ...state.values, ...values };
    state.previews = { ...state.previews, ...previews };
    this.update();
  }

  lock(name, locked) {
    this.state.locked = [...this.state.locked.filter((one) => one !== name), ...(locked ? [name] : [])];
    this.update();
  }

  pin(one) {
    this.state.pinned = one;
    this.store();
    this.showPinned();
  }

  get question() {
    const { name, values, original } = this.state;
    const changed = this.about.controls.some((column) => values[column.name] !== original[column.name]);
    return { name: changed && name !== "a new case" ? `${name} with your changes` : name, values };
  }

  update() {
    const { name, values, original, previews, recorded, locked } = this.state;
    fill(this.parts.name, h("p.name", h("strong", name), recorded && h("span.muted", "recorded as ", tag(recorded))));
    for (const control of this.controls) {
      const key = control.column.name;
      control.set(values[key] ?? "", original[key] ?? "", previews[key]);
      control.setLocked(locked.includes(key));
    }
    this.changes.reset();
    this.store();
    this.ask();
  }

  /** So that a reload loses nothing. A full store must not stop the page. */
  store() {
    try {
      sessionStorage.setItem(STORED, JSON.stringify(this.state));
    } catch {}
  }

  async answer() {
    const asked = { ...this.question, previews: this.state.previews };
    if (this.about.noun === "image" && !asked.values.image) {
      this.answers.hidden = true;
      return this.controls[0].tell("Choose an image to see its prediction.");
    }
    try {
      this.show({ ...asked, answer: await post("answer", this.question) });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refuse(error);
    }
  }

  refuse({ message, fields }) {
    const faults = new Map(Object.entries(fields));
    this.controls.forEach((control) => control.tell(faults.get(control.column.name), faults.has(control.column.name)));
    this.more.open ||= Boolean(this.more.querySelector(".wrong"));
    this.parts.error.textContent = faults.size ? `Correct ${[...faults.keys()].join(", ")} to get a new prediction.` : message;
    this.answers.classList.add("stale");
    fill(this.parts.brief, this.parts.error.textContent);
  }

  show(current) {
    const [{ answer, values }, { parts, about }] = [current, this];
    this.current = current;
    this.page.place = { name: current.name, at: answer.place };
    this.answers.hidden = false;
    this.answers.classList.remove("stale");
    parts.error.textContent = "";
    const [notes, stops] = [answer.notes, answer.stops].map((part) => new Map(Object.entries(part)));
    for (const control of this.controls) {
      control.tell(notes.get(control.column.name));
      control.setStop(stops.get(control.column.name));
    }
    const own = about.columns.map((name) => worded(about.controls.find((one) => one.name === name), values[name]));
    fill(parts.headline, headline(answer));
    fill(parts.brief, headline(answer));
    fill(parts.verdict, verdict(answer));
    fill(parts.similar, examples(this.page, answer.neighbours, own));
    this.changes.suggest(answer);
    this.showPinned();
    this.setWaiting(true);
    this.explain();
  }

  async showReasons() {
    const asked = this.current;
    const why = await post("reasons", { name: asked.name, values: asked.values });
    fill(this.parts.sentence, why.sentence);
    fill(this.parts.spread, why.spread);
    fill(this.parts.reasons, reasons(why));
    this.setWaiting(asked !== this.current);
  }

  /** Reasons that are still those of an earlier case fade. */
  setWaiting(waiting) {
    for (const part of [this.parts.sentence, this.parts.spread, this.parts.reasons]) part.classList.toggle("loading", waiting);
  }

  showPinned() {
    const { pinned } = this.state;
    this.pinnedCard.hidden = !pinned;
    if (pinned) fill(this.parts.pinned, comparison(this.about.controls, pinned, this.current));
  }
}
