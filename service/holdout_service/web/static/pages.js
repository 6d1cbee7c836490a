// Small comforts: copying, dropping files, and fields that depend on others.

const on = (type, selector, act) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });

on("click", "[data-copy]", async (button) => {
  const text = button.parentElement.querySelector("code");
  // Browsers give a clipboard only to HTTPS and to this computer. A selection works anywhere.
  getSelection().selectAllChildren(text);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  button.firstChild.textContent = "Copied";
  setTimeout(() => (button.firstChild.textContent = "Copy"), 2000);
});

on("dragenter", ".drop", (box) => box.classList.add("over"));
on("dragleave", ".drop", (box) => box.classList.remove("over"));
on("drop", ".drop", (box) => box.classList.remove("over"));

function nameFiles(input) {
  const names = [...input.files].map((file) => file.webkitRelativePath.split("/")[0] || file.name);
  input.parentElement.querySelector(".chosen").textContent = [...new Set(names)].join(", ");
}
on("change", ".drop input", nameFiles);
on("reset", "form", (form) => form.querySelectorAll(".chosen").forEach((node) => node.replaceChildren()));

// To a browser, a mended file at the same path is no change. A copy has no path, and unlike an
// emptied field it loses nothing if the picker is cancelled.
function forgetPaths(input) {
  if (input.webkitdirectory) return void (input.value = ""); // Its files need their paths.
  const copies = new DataTransfer();
  for (const file of input.files) copies.items.add(new File([file], file.name, file));
  input.files = copies.files;
}
on("click", ".drop input", forgetPaths);
on("dragenter", ".drop input", forgetPaths);

on("click", ".drop button", (button) => {
  const input = button.parentElement.querySelector("input");
  input.value = "";
  for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
  input.focus();
});

on("change", "[data-presses]", ({ form, dataset }) => {
  if (!form.querySelector("[type=file]:invalid")) document.getElementById(dataset.presses).click();
});

function toggle(field) {
  const isSet = field.type === "checkbox" ? field.checked : Boolean(field.value);
  const { hides, shows } = field.dataset;
  const group = document.getElementById(hides ?? shows);
  group.hidden = group.disabled = isSet === Boolean(hides);
}
const TOGGLES = "[data-hides], [data-shows]";
on("change", TOGGLES, toggle);
addEventListener("pageshow", () => {
  document.querySelectorAll(TOGGLES).forEach(toggle);
  document.querySelectorAll(".drop input").forEach(nameFiles);
});

// "Saved." belongs to this visit, and not to a link that is copied or reloaded.
const url = new URL(location);
if (url.searchParams.has("done")) {
  url.searchParams.delete("done");
  history.replaceState(null, "", url);
}
