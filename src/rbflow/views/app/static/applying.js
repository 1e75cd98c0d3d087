// Applying the decisions on labels, and bringing back the model as it was.

import { attempt, get, post } from "./api.js";
import { button, card, count, errorLine, fill, h, table } from "./dom.js";
import { Progress } from "./jobs.js";

export class Applying {
  /** `onchange` is called once the model is another one, and gives what is now out of date. */
  constructor(about, onchange) {
    Object.assign(this, { about, onchange, error: errorLine(), progress: new Progress() });
    [this.summary, this.result] = [h("p"), h("div", { role: "status" })];
    this.apply = button("Apply and refit", () => this.follow(() => post("review/apply", { version: this.version })), ".primary");
    this.restore = button("Bring back the earlier model", () => attempt(this.error, () => this.bringBack()));
    this.apply.disabled = this.restore.hidden = true;
    this.node = card("Apply your decisions", this.summary, about.caution !== "" && h("p.warning", about.caution), about.off.apply && h("p.warning", about.off.apply),
      h("p.row", this.apply, this.restore), this.progress.node, this.error, this.result);
    attempt(this.error, async () => {
      const job = await get("job");
      if (job?.kind === "apply" && job.running) this.follow(() => job);
    });
  }

  show({ version, counts, restorable, tested, fits_final: fitsFinal }) {
    const { correct: corrected = 0, remove: removed = 0 } = counts;
    this.version = version;
    const steps = [corrected + removed > tested && `replaces the model in ${this.about.folder}`, fitsFinal && `fits models/final on all ${this.about.noun}s`];
    this.summary.textContent = corrected + removed
      ? `${count(corrected, "label")} to correct and ${count(removed, this.about.noun)} to remove. Applying ${steps.filter(Boolean).join(" and ")}. You can take that back, and your data files stay as they are.`
      : "Decisions are saved as you make them. The model changes only when you apply them.";
    this.apply.disabled = !(corrected + removed) || Boolean(this.about.off.apply);
    this.restore.hidden = !restorable || Boolean(this.about.off.apply);
  }

  async follow(start) {
    this.apply.disabled = this.restore.hidden = true;
    fill(this.result);
    const done = await attempt(this.error, async () => this.progress.follow(await start()));
    const notices = (await this.onchange()) ?? [];
    if (!done) return;
    fill(this.result,
      h("p.success", done.sentence),
      done.scores.length > 0 && [
        table("Scores", ["", "Before", "After"], done.scores),
        h("p.muted", "Scores on training examples can rise just because doubted labels were changed. Scores on other examples are the fairer test."),
      ],
      notices.map((text) => h("p.warning", text)),
      done.findings.map((text) => h("p.warning", text)));
  }

  async bringBack() {
    await post("review/restore", { version: this.version });
    await this.onchange();
    fill(this.result, h("p.success", "The earlier model is back. Your decisions are still here, to change or to apply again."));
  }
}
