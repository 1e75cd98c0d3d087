// MLflow shows the page in a sandboxed frame, where a link to a section may not be followed.
addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  if (link && location.protocol === "blob:") {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  }
});
