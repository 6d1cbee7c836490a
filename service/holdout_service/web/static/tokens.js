// A token is shown once. So before a form's answer takes its place, it moves to where it stays.

addEventListener("submit", () => {
  const shown = document.querySelectorAll("[data-part] [data-once]");
  for (const notice of shown) delete notice.dataset.focus;
  document.getElementById("earlier-tokens").prepend(...shown);
}, { capture: true });
