// The search for the smallest change that gets another answer.

import { attempt, post } from "./api.js";
import { worded } from "./controls.js";
import { button, card, errorLine, fill, h, options } from "./dom.js";

const TITLE = "What would change the answer?";

export class Changes {
  /** `current` gives the case's name, values and locked columns. `onuse` gets the new values. */
  constructor(about, current, onuse) {
    Object.assign(this, { about, current, onuse, error: errorLine() });
    this.found = h("div", { role: "status" });
    this.locks = h("p.muted");
    this.goal = about.classes.length
      ? h("select", { id: "goal" }, options(about.classes))
      : h("input.short", { id: "goal", type: "text", autocomplete: "off" });
    const onsubmit = (event) => {
      event.preventDefault();
      attempt(this.error, () => this.search());
    };
    const form = h("form.row", { onsubmit },
      h("label", { for: "goal" }, about.classes.length ? "To get" : "To reach"),
      this.goal,
      h("button.primary", "Find the smallest change"));
    this.node = card(TITLE, about.off.changes ? h("p.muted", about.off.changes) : [this.locks, form, this.error, this.found]);
  }

  /** What was found is of another case now. */
  reset() {
    fill(this.found);
    const { locked } = this.current();
    this.locks.textContent = `Use the lock beside any value that cannot change.${locked.length ? ` Locked: ${locked.join(", ")}.` : ""}`;
  }

  suggest({ tag, chances }) {
    if (chances.length && this.goal.value === tag.text) this.goal.value = chances.find((one) => one.text !== tag.text).text;
  }

  async search() {
    const asked = JSON.stringify(this.current());
    fill(this.found, h("p.muted", "Searching…"));
    const found = await post("changes", { ...this.current(), to: this.goal.value }).finally(() => fill(this.found));
    if (asked !== JSON.stringify(this.current())) return;
    const line = ({ name, old, new: value }) => {
      const column = this.about.controls.find((one) => one.name === name);
      return h("li", `Change ${name} from ${worded(column, old)} to `, h("strong", worded(column, value)));
    };
    const use = () => this.onuse(Object.fromEntries(found.steps.map((step) => [step.name, step.new])));
    fill(this.found, h("p", found.sentence), found.steps.length > 0 && [
      h("ul.steps", found.steps.map(line)),
      h("p.row", button("Try these values", use), h("span.muted", "This is how the model would answer. It does not show cause and effect.")),
    ]);
  }
}
