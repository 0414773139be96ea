"use strict";
// Every page works without this. It adds live progress, dropped files, and a word before what cannot be undone.
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
let isEdited = false;

[...document.querySelectorAll("[data-focus]")].pop()?.focus({ preventScroll: true });
document.addEventListener("input", ({ target }) => (isEdited ||= target.form?.method === "post"));
document.addEventListener("submit", (event) => {
  if (event.submitter?.id === "run" && isEdited) {
    event.preventDefault();
    return alert("Save your changes first, or the audit would run without them.");
  }
  const { sure } = event.target.dataset;
  if (sure && !confirm(sure)) return event.preventDefault();
  event.target.setAttribute("aria-busy", "true");
  if (event.target.enctype === "multipart/form-data") event.submitter?.after(element("span", { className: "note busy", role: "status" }, " Sending and reading the files…"));
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.removeAttribute("aria-busy");
  for (const note of document.querySelectorAll(".busy")) note.remove();
});
document.addEventListener("click", async ({ target }) => {
  const copying = target.closest("[data-copy]");
  if (copying) {
    const input = document.getElementById(copying.dataset.copy);
    input.select();
    await navigator.clipboard.writeText(input.value);
    copying.firstChild.textContent = "Copied";
  }
  const setting = target.closest("[data-setting]") && document.getElementById(target.dataset.setting);
  if (setting) {
    setting.closest("details").open = true;
    setTimeout(() => setting.focus());
  }
});

// A part that is `data-live` is fetched again. With "reload", its end is news for the whole page.
async function follow(wait) {
  const parts = [...document.querySelectorAll("[data-live]")];
  if (!parts.length) return;
  await new Promise((resolve) => setTimeout(resolve, wait));
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const now = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts) {
      const next = now.getElementById(part.id);
      if (!next?.hasAttribute("data-live") && !isEdited) return location.reload();
      if (next && !part.contains(document.activeElement) && next.textContent !== part.textContent) part.replaceWith(next);
    }
  }
  follow(Math.min(wait * 1.5, parts.some((part) => part.dataset.live === "reload") ? 1500 : 4000));
}
if (!document.querySelector("[role=alert][data-focus]")) follow(300); // a refused form's address cannot be fetched

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((done, fail) => entry.file(done, fail))]];
  const found = [];
  for (let reader = entry.createReader(), batch; (batch = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const inner of batch) found.push(...(await filesUnder(inner)));
  }
  return found;
}

// Choices add up, and each file can be taken off the list again.
for (const zone of document.querySelectorAll(".drop")) {
  const inputs = zone.querySelectorAll("input");
  const chosen = new Map();
  const list = () => {
    const files = new DataTransfer();
    for (const [name, file] of chosen) files.items.add(new File([file], name));
    inputs[1].value = "";
    inputs[0].files = files.files;
    const bytes = [...chosen.values()].reduce((sum, file) => sum + file.size, 0);
    const isTooMuch = bytes > zone.dataset.mostBytes || chosen.size > zone.dataset.mostFiles;
    inputs[0].setCustomValidity(!chosen.size ? "Choose the files." : isTooMuch ? "This is more than one upload can hold." : "");
    zone.querySelector(".chosen").replaceChildren(...[...chosen].map(([name, file]) => element("li", {},
      element("span", {}, name),
      element("span", { className: "note" }, `${Math.ceil(file.size / 1024).toLocaleString("en-GB")} kB`),
      element("button", { type: "button", className: "plain", ariaLabel: `Leave out ${name}`, onclick: () => (chosen.delete(name), list(), inputs[0].focus()) }, "Leave out"))));
  };
  const add = (named) => {
    for (const [name, file] of named) chosen.set(name, file);
    list();
  };
  for (const input of inputs) {
    input.addEventListener("change", () => add([...input.files].map((file) => [file.webkitRelativePath || file.name, file])));
  }
  zone.addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", async (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    for (const [entry, file] of items) add(entry?.isDirectory ? await filesUnder(entry) : [[file.name, file]]);
  });
  list();
}

// Recording one decision loads the page again, so the others' choices and reasons, and the place, are carried over.
const decisions = [...document.querySelectorAll("form.decision")];
const nameOf = (form) => `${form.elements.item_id.value} ${form.elements.version.value}`;
const carried = JSON.parse(sessionStorage.getItem("decisions"));
sessionStorage.removeItem("decisions");
for (const form of decisions) {
  if (carried?.begun[nameOf(form)]) [form.elements.reason.value, form.elements.action.value] = carried.begun[nameOf(form)];
  form.addEventListener("submit", () => {
    const begun = decisions.filter((one) => one !== form).map((one) => [nameOf(one), [one.elements.reason.value, one.elements.action.value]]);
    sessionStorage.setItem("decisions", JSON.stringify({ begun: Object.fromEntries(begun), at: nameOf(form) }));
  });
}
const decided = [...document.querySelectorAll("[data-decided]")].find((one) => one.dataset.decided === carried?.at);
if (decided && !document.querySelector("[role=alert]")) decided.focus();
