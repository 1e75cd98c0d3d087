// The progress bar of long work on the server.

import { Refusal, get } from "./api.js";
import { h } from "./dom.js";

const POLL_MS = 200;

export class Progress {
  constructor() {
    this.bar = h("progress", { max: 1, "aria-label": "Progress" });
    this.text = h("span", { role: "status" });
    this.clock = h("span.muted");
    this.node = h("div.progress", { hidden: true }, this.bar, h("p", this.text, " ", this.clock));
  }

  show(step, share, seconds = 0) {
    this.node.hidden = false;
    this.bar.value = share;
    if (this.text.textContent !== `${step}…`) this.text.textContent = `${step}…`;
    this.clock.textContent = seconds >= 2 ? `${Math.round(seconds)} s` : "";
  }

  hide() {
    this.node.hidden = true;
  }

  /** The job's result, once it has one. */
  async follow(job) {
    const [start, key] = [Date.now(), job.key];
    try {
      while (job.running && job.key === key) {
        this.show(job.step, job.share, (Date.now() - start) / 1000);
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        job = await get("job");
      }
    } finally {
      this.hide();
    }
    if (job.key !== key) throw new Refusal({ message: "Another window has started other work. Reload the page." });
    if (job.error) throw new Refusal({ message: job.error });
    return job.result;
  }
}
