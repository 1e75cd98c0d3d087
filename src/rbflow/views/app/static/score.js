// "Score a file": the upload, its warnings and drift, and the predictions to download.

import { Refusal, attempt, get, post, upload } from "./api.js";
import { card, count, dropZone, errorLine, fill, h, table } from "./dom.js";
import { Progress } from "./jobs.js";

export class ScoreTab {
  constructor({ about }) {
    Object.assign(this, { about, error: errorLine(), progress: new Progress(), result: h("div.stack") });
    if (about.off.score) {
      this.node = card("Score a file", h("p", about.off.score));
      return;
    }
    const { bytes, rows, images, tables } = about.limits;
    const [what, limit, attributes] = about.noun === "image"
      ? ["images", `Up to ${count(images, "image")}, of ${bytes / 1e6} MB each.`, { accept: "image/*", multiple: true }]
      : ["a CSV or Excel file", `It needs the model's columns. Up to ${bytes / 1e6} MB and ${count(rows, "row")}.`, { accept: tables.join() }];
    const content = [h("strong", `Drop ${what} here, or `, h("u", "browse")), h("span.muted", limit, " Nothing leaves this computer.")];
    const zone = dropZone("Files to score", content, (files) => attempt(this.error, () => this.score(files)), attributes);
    this.node = h("div.stack", card("Score a file", zone, this.progress.node, this.error), this.result);
    attempt(this.error, async () => {
      const job = await get("job");
      if (job?.kind === "score" && !job.error) this.show(await this.progress.follow(job));
    });
  }

  async score(files) {
    const { limits } = this.about;
    if (files.length > limits.images) throw new Refusal({ message: `The limit is ${count(limits.images, "file")} at a time.` });
    fill(this.result);
    const keys = [];
    try {
      for (const file of files) {
        this.progress.show(`Reading ${file.name}`, keys.length / files.length);
        keys.push((await upload(file, limits.bytes)).key);
      }
      this.show(await this.progress.follow(await post("score", { keys })));
    } finally {
      this.progress.hide();
    }
  }

  show(found) {
    const link = h("a.button.primary", { href: `api/download?key=${found.download}`, download: true }, "Download the predictions");
    fill(this.result,
      card(found.title, h("p.row.apart", h("span.sentence", { role: "status" }, found.sentence), link)),
      h("div.halves.even",
        card("Warnings", found.findings.length ? found.findings.map((text) => h("p.warning", text)) : h("p.success", "There are none.")),
        card("Is it like the training data?",
          h(found.drifted ? "p.warning" : "p.success", found.drift, found.drifted && " The predictions may be less reliable."),
          h("ul", found.shifts.map(([name, change]) => h("li", h("strong", name), `: ${change}`))))),
      card("The first predictions", table("Predictions", found.header, found.rows), h("p.muted", found.legend)));
  }
}
