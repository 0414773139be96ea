// A pack in a file: the browser keeps the answers, and a file carries them.
const { token, name } = document.body.dataset;
// Browsers may give all local files one store, so the key names this pack. A key per question lets two tabs share it.
const keyOf = (form) => `fairbank:${token}:${form.dataset.code}`;
const edited = new Map(); // by form, when each field was last changed, on any device
let unsaved = false;

function withStore(action) {
  try {
    return action(localStorage);
  } catch {
    byId("kept").textContent = "This browser cannot keep your work: save your answers before you close the page.";
    byId("kept").className = "problem";
    return null;
  }
}

const recordOf = (form) => ({ ...answerOf(form), edited: edited.get(form) });

function fill(form, record) {
  for (const field of FIELDS) put(form, field, record?.[field] ?? "");
  edited.set(form, { ...record?.edited });
}

function changed(form, field) {
  // Later than the value that it replaces, whatever this device's clock says.
  edited.get(form)[field] = Math.max(Date.now(), (edited.get(form)[field] ?? 0) + 1);
  keep(form);
  refresh();
  tell("");
}

function keep(form) {
  const kept = withStore((store) => store.setItem(keyOf(form), JSON.stringify(recordOf(form))));
  unsaved ||= kept === null;
}

function restore() {
  for (const form of forms) fill(form, withStore((store) => JSON.parse(store.getItem(keyOf(form)))));
  refresh();
}

function save() {
  const answers = Object.fromEntries(forms.map((form) => [form.dataset.code, recordOf(form)]));
  const content = JSON.stringify({ fairbank_return: 1, token, answers }, null, 1);
  const href = URL.createObjectURL(new Blob([content], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.json` }).click();
  unsaved = false;
  const left = forms.length - forms.filter(isComplete).length;
  tell(`Look for ${name}.json in your downloads. ` +
    (left ? `It is unfinished, with ${left} to do: please save again when you finish.` : "Please send it back. Thank you."));
}

// Of each field, the later change stands. Returns the fields and values that gave way.
function merge(form, theirs) {
  const merged = recordOf(form);
  const displaced = [];
  for (const field of FIELDS) {
    const [here, there] = [merged[field], String(theirs[field] ?? "")];
    const [hereAt, thereAt] = [merged.edited[field] ?? 0, Number(theirs.edited?.[field]) || 0];
    const isLater = thereAt >= hereAt && (thereAt > 0 || there !== "");
    if (isLater) [merged[field], merged.edited[field]] = [there, thereAt];
    if (here !== there && (isLater ? here : there)) displaced.push([field, isLater ? here : there]);
  }
  fill(form, merged);
  keep(form);
  return displaced;
}

async function load({ target }) {
  const saved = await target.files[0]?.text().then(JSON.parse).catch(() => null);
  target.value = "";
  if (saved?.token !== token) return tell("That file was not saved from this pack.");
  const differing = [];
  for (const [index, form] of forms.entries()) {
    const displaced = merge(form, saved.answers?.[form.dataset.code] ?? {});
    offer(form, displaced); // clocks can be wrong
    if (displaced.length) differing.push(index + 1);
  }
  refresh();
  tell(differing.length ? `Loaded. The file differed on ${questionsAt(differing)}. Your later answers stand, with the earlier ones shown beneath.` : "Loaded.");
}

byId("save").addEventListener("click", save);
byId("load").addEventListener("change", load);
byId("erase").addEventListener("click", () => {
  if (!confirm("Erase all your answers from this browser?")) return;
  for (const form of forms) withStore((store) => store.removeItem(keyOf(form)));
  for (const form of forms) offer(form, []);
  restore();
  tell("Erased.");
});
addEventListener("storage", restore);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
restore();
