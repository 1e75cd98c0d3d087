// "Review labels": the list of suspects, and the decision on each.

import { attempt, following, get, post } from "./api.js";
import { Applying } from "./applying.js";
import { card, errorLine, fill, h, options } from "./dom.js";
import { doubt, evidence, outcome } from "./evidence.js";
import { briefName } from "./examples.js";

export class ReviewTab {
  constructor(page) {
    Object.assign(this, { page, about: page.about, error: errorLine(), at: 0, turn: Promise.resolve() });
    if (this.about.off.review) {
      this.node = card("Review labels", h("p", this.about.off.review));
      return;
    }
    this.applying = new Applying(this.about, () => attempt(this.error, async () => {
      await page.modelChanged();
      await this.load();
      return page.about.notices;
    }));
    this.showEvidence = following(() => attempt(this.error, () => this.fetchEvidence()));
    this.node = this.layout();
    addEventListener("keydown", (event) => this.press(event));
    this.inTurn(() => this.load());
  }

  layout() {
    const { classes } = this.about;
    const key = (text, letter, onclick) => h("button", { type: "button", onclick, "aria-keyshortcuts": letter }, text, h("kbd", { "aria-hidden": "true" }, letter));
    this.label = h(classes.length ? "select" : "input.short", { "aria-label": "The right label", autocomplete: "off" }, options(classes));
    this.label.addEventListener("keydown", (event) => event.key === "Enter" && !classes.length && this.decide("correct"));
    this.head = h("div", { "aria-live": "polite", tabindex: -1 }, h("p.muted", "Looking for wrong labels. This can take as long as training did…"));
    [this.list, this.tally, this.body] = [h("ol.queue"), h("p.muted"), h("div")];
    [this.warnings, this.undone] = [h("div", { role: "status" }), h("p.muted", { role: "status" })];
    const find = following(() => this.inTurn(() => this.load()));
    const onkeydown = (event) => event.key === "Enter" && this.head.focus();
    this.search = h("input", { type: "search", "aria-label": "Find an example", placeholder: "Find by id or name", autocomplete: "off", oninput: find, onkeydown });
    this.scope = h("p.muted");
    this.actions = h("div.row.actions", { hidden: true },
      key("Keep", "K", () => this.decide("keep")),
      h("span.row.joined", key("Correct to", "C", () => this.decide("correct")), this.label),
      key("Remove", "R", () => this.decide("remove")),
      key("Undo", "U", () => this.undo()));
    return h("div.split.review",
      card("Suspects", this.scope, h("div.picker", this.search), this.tally, this.list, h("p.muted.hint", "Move with ", h("kbd", "←"), " and ", h("kbd", "→"))),
      h("div.stack", card("Is this label right?", this.head, this.actions, this.error, this.undone, this.warnings, this.body), this.applying.node));
  }

  press(event) {
    const typing = event.target.matches("input, select, textarea");
    if (!this.item || !this.node.offsetParent || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const letter = !event.repeat && event.key.toLowerCase();
    const action = { k: "keep", c: "correct", r: "remove" }[letter];
    if (step && !event.target.matches(".scroll")) this.inTurn(() => this.go(this.at + step));
    else if (action) this.decide(action);
    else if (letter === "u") this.undo();
    else return;
    event.preventDefault();
  }

  /** Keys may come faster than answers, and each must act on the suspect that the last one left. */
  inTurn(work) {
    return (this.turn = this.turn.then(() => attempt(this.error, work)));
  }

  async load() {
    this.take(await get("review", { search: this.search.value }));
    this.go(this.search.value.trim() ? 0 : Math.max(this.queue.findIndex((one) => !one.decision), 0));
  }

  take(state) {
    Object.assign(this, { version: state.version, queue: state.queue, counts: state.counts });
    fill(this.warnings, state.warnings.map((text) => h("p.warning", text, " Check it before you apply.")));
    fill(this.undone);
    const { noun } = this.about;
    this.scope.textContent = state.with_tested
      ? `These are the training and test ${noun}s. A change to a test ${noun} reaches only models/final, the model for use. Scores keep the test labels as given, since correcting those that the model doubts would flatter it.`
      : `Only the ${noun}s that this model was trained on are here. Correct any other in your data, and fit again.`;
    this.applying.show(state);
  }

  decide(action) {
    this.inTurn(async () => {
      if (!this.item) return;
      this.take(await post("review/decide", { version: this.version, search: this.search.value, index: this.item.index, action, label: this.label.value }));
      if (document.activeElement === this.label) this.head.focus();
      this.go(this.search.value.trim() ? this.at : this.at + 1);
    });
  }

  undo() {
    this.inTurn(async () => {
      const state = await post("review/undo", { version: this.version });
      this.search.value = "";
      this.take(state);
      const at = this.queue.findIndex((one) => one.index === state.undone);
      this.go(at < 0 ? this.at : at);
      this.undone.textContent = state.undone === null
        ? `There is nothing to undo.${state.restorable ? " To take back what you applied, bring back the earlier model." : ""}`
        : `Your last decision${at < 0 ? "" : `, on ${this.item.name},`} was taken back.`;
    });
  }

  go(at) {
    this.at = Math.max(Math.min(at, this.queue.length - 1), 0);
    const item = (this.item = this.queue[this.at]);
    this.actions.hidden = !item;
    if (!item) {
      [this.list, this.body].forEach((part) => fill(part));
      return fill(this.head, h("p", this.search.value.trim() ? `No ${this.about.noun} here matches.` : "No example could be tested."));
    }
    this.label.value = item.entry;
    fill(this.head, h("p.name", h("strong.large", item.name), item.tested && h("span.badge", `test ${this.about.noun}`), item.decision && h("span.badge", outcome(item.decision))), doubt(this.about, item));
    this.showList();
    this.showEvidence();
  }

  showList() {
    const hadFocus = this.list.contains(document.activeElement);
    const entry = (one, at) => h("li", h("button", { type: "button", "aria-current": String(at === this.at), tabindex: at === this.at ? 0 : -1, onclick: () => this.go(at) },
      h("span", briefName(this.page, one)),
      one.decision ? h(`span.badge.${one.decision.action}`, outcome(one.decision)) : h("span.muted", one.tag.text)));
    fill(this.list, this.queue.map(entry));
    const decided = Object.values(this.counts).reduce((a, b) => a + b, 0);
    this.tally.textContent = `The ${this.search.value.trim() ? "best matches" : "likeliest mistakes"} come first. ${decided} decided.`;
    const current = this.list.children[this.at];
    this.list.scrollTop = current.offsetTop - this.list.clientHeight / 2;
    if (hadFocus) current.firstChild.focus({ preventScroll: true });
  }

  async fetchEvidence() {
    if (!this.item) return;
    this.body.classList.add("loading");
    const found = await get("review/evidence", { index: this.item.index, suggested: this.item.entry });
    fill(this.body, this.item && evidence(this.page, found));
    this.body.classList.remove("loading");
  }
}
