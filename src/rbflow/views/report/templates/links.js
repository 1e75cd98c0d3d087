// MLflow shows the page in a sandboxed frame, where a link to a section may not be followed.
addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  if (link && location.protocol === "blob:") {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  }
});

// The rows' ids lie in the workspace, so a copy of the page that is anywhere else keeps its numbers.
function showIds(ids) {
  for (const name of document.querySelectorAll("[data-row]")) {
    if (Object.hasOwn(ids, name.dataset.row)) [name.title, name.textContent] = [name.textContent, ids[name.dataset.row]];
  }
}
const { ids } = document.currentScript.dataset;
if (ids && location.protocol === "file:" && location.pathname.endsWith("/reports/index.html")) {
  document.head.append(Object.assign(document.createElement("script"), { src: ids }));
}
