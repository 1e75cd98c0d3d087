// The four tabs. Each is built when it is first shown, and again once the model has changed.

import { attempt, get } from "./api.js";
import { CaseTab } from "./case.js";
import { fill, h } from "./dom.js";
import { ModelTab } from "./model.js";
import { ReviewTab } from "./review.js";
import { ScoreTab } from "./score.js";

const KINDS = { case: CaseTab, model: ModelTab, review: ReviewTab, score: ScoreTab };
const trouble = document.getElementById("trouble");
const tabs = {};

/** What the tabs share. `place` is the current case's, on the map. */
const page = {
  about: null,
  place: null,
  async tryExample(index) {
    location.hash = "case";
    await attempt(trouble, async () => tab("case").take(await get("example", { index })));
  },
  async modelChanged() {
    await describe();
    delete tabs.model;
    delete tabs.case;
    tab("case");
  },
};

async function describe() {
  const { folder, notices } = (page.about = await get("about"));
  const line = document.getElementById("folder");
  line.title = folder;
  line.textContent = `Model: ${folder.split(/[\\/]/).slice(-3).join("/")}`;
  fill(document.getElementById("notices"), notices.map((text) => h("p.warning", text)));
}

function tab(name) {
  if (!tabs[name]) {
    tabs[name] = new KINDS[name](page);
    fill(document.getElementById(`tab-${name}`), tabs[name].node);
  }
  return tabs[name];
}

function show() {
  const shown = Object.hasOwn(KINDS, location.hash.slice(1)) ? location.hash.slice(1) : "case";
  for (const name of Object.keys(KINDS)) {
    document.getElementById(`tab-${name}`).hidden = name !== shown;
    document.querySelector(`nav a[href="#${name}"]`).setAttribute("aria-current", name === shown ? "page" : "false");
  }
  tab(shown).shown?.();
  scrollTo(0, 0);
}

// A file that misses its place must not replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

attempt(trouble, async () => {
  await describe();
  document.getElementById("title").textContent = `Predicting ${page.about.target}`;
  document.title = `${page.about.target} · rbflow`;
  tab("case");
  addEventListener("hashchange", show);
  show();
});
