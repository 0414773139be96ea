"use strict";
// What a pack does, in a file or online. Each has its own `changed(form, field)`, which keeps an answer.
const forms = [...document.forms];
const FIELDS = ["guess", "cause", "disadvantaged", "relevant", "recommendation", "reason"];
const byId = (id) => document.getElementById(id);
const tell = (text) => (byId("message").textContent = text);
const valueOf = (form, field) => form.elements[field]?.value ?? "";

function answerOf(form) {
  const answer = Object.fromEntries(FIELDS.map((field) => [field, valueOf(form, field)]));
  return answer.cause === "no" ? { ...answer, disadvantaged: "", relevant: "" } : answer;
}

// Collecting applies the same rule.
function isComplete(form) {
  const answer = answerOf(form);
  const needed = [answer.cause, answer.recommendation, answer.guess || !form.elements.guess];
  if (answer.cause !== "no") needed.push(answer.disadvantaged, answer.relevant);
  if (answer.cause !== "no" || answer.recommendation !== "retain") needed.push(answer.reason.trim());
  return needed.every(Boolean) && !form.querySelector(".undecided");
}

function put(form, field, value) {
  for (const input of form.querySelectorAll(`[name=${field}]`)) {
    if (input.type === "radio") input.checked = input.value === value;
    else input.value = value;
  }
}

function refresh() {
  for (const form of forms) {
    const done = form.classList.toggle("done", isComplete(form));
    form.querySelector(".state").textContent = done ? "✓ Done" : "To do";
    for (const part of form.querySelectorAll(".if-cause")) part.hidden = ["", "no"].includes(form.elements.cause.value);
  }
  const done = forms.filter(isComplete).length;
  byId("progress").textContent = `${done} of ${forms.length} done`;
  byId("next").hidden = !nextToDo();
}

const nextToDo = () => forms.find((form) => !isComplete(form));

// Shows the fields and values that gave way, to be put back. With `dismiss`, the reviewer is asked to choose.
function offer(form, displaced, dismiss) {
  const box = form.querySelector(".displaced");
  box.hidden = !displaced.length;
  box.replaceChildren(...displaced.map(([field, value]) => {
    const choice = [...form.querySelectorAll(`input[name=${field}]`)].find((input) => input.value === value);
    const asked = choice?.closest("fieldset").querySelector("legend").textContent ?? "Why?";
    const said = choice?.closest("label").querySelector(".choice").textContent ?? value;
    const line = Object.assign(document.createElement("div"), { className: dismiss ? "undecided" : "" });
    const button = (textContent, act) => Object.assign(document.createElement("button"), {
      type: "button",
      textContent,
      onclick() {
        line.remove();
        box.hidden = !box.children.length;
        form.querySelector("h2").focus({ preventScroll: true });
        act();
      },
    });
    line.append(
      Object.assign(document.createElement("p"), { textContent: `Your earlier answer to “${asked}” was: ${said}` }),
      button("Use the earlier answer", () => (put(form, field, value), changed(form, field))),
      ...(dismiss ? [" ", button("Keep the answer above", () => dismiss(field, value))] : []),
    );
    return line;
  }));
}

function questionsAt(places) {
  return `${places.length > 1 ? "questions" : "question"} ${new Intl.ListFormat("en-GB").format(places.map(String))}`;
}

for (const form of forms) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => FIELDS.includes(target.name) && changed(form, target.name));
}
byId("next").addEventListener("click", () => {
  const heading = nextToDo().querySelector("h2");
  heading.focus();
  heading.scrollIntoView();
});
