// A change is sent with the value that it replaced, so that the site can tell when two devices disagree.
// Until the site has it, the browser keeps it too, and tries again.
const { answers, pass, device, seat, longest } = document.body.dataset;
const PAUSE = 500, RETRY = 3000, LOOK = 20000, PATIENCE = 20000; // milliseconds
const known = {}; // by code, the answer as the site last gave it
const unsent = new Map(); // by `keyOf`, oldest first. Some may be from tabs that are now closed
const dismissals = [];
const formOf = (code) => forms.find((form) => form.dataset.code === code);
const keyOf = (change) => `fairbank:${seat}:${change.code} ${change.field} ${change.device}`;
const unsentOn = (code, field) => [...unsent.values()].filter((one) => one.code === code && one.field === field).pop();
let timer, turn = 0, busy = false, ended = false, trouble = "";

function withStore(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

function changed(form, field) {
  const { code } = form.dataset;
  const last = unsentOn(code, field);
  const seen = !last ? known[code][field] : last.device === device ? last.seen : last.value.trim();
  const change = { code, field, device, seen, value: valueOf(form, field), turn: (turn = Math.max(turn + 1, Date.now())) };
  unsent.set(keyOf(change), change);
  withStore((store) => store.setItem(keyOf(change), JSON.stringify(change)));
  soon(field === "reason" ? PAUSE : 0);
}

function soon(delay) {
  timer ??= setTimeout(sync, delay);
  report();
}

function report() {
  const waiting = unsent.size + dismissals.length > 0;
  byId("saved").textContent = trouble && waiting ? "Not saved" : waiting ? "Saving…" : "✓ Saved";
  byId("saved").className = trouble && waiting ? "problem" : "";
  refresh();
  const torn = forms.flatMap((form, at) => (form.querySelector(".undecided") ? [at + 1] : []));
  const news = torn.length ? `Answers from elsewhere differ on ${questionsAt(torn)}. Please choose between them there.`
    : nextToDo() ? "" : waiting ? byId("message").textContent : "You have answered every question. Thank you. You may close this page.";
  const text = ended || waiting ? trouble || news : news;
  if (byId("message").textContent !== text) tell(text);
}

// What is being typed here is left alone.
function show(state) {
  for (const [code, { answer, displaced }] of Object.entries(state)) {
    const form = formOf(code);
    for (const field of FIELDS) {
      const here = valueOf(form, field).trim();
      if (!unsentOn(code, field) && here !== answer[field]) put(form, field, answer[field]);
    }
    known[code] = answer;
    const open = displaced.filter(([field, value]) => !dismissals.some((one) => one.code === code && one.dismiss === field && one.dismissed === value));
    if (form.dataset.displaced !== JSON.stringify(open)) {
      form.dataset.displaced = JSON.stringify(open);
      offer(form, open, (dismiss, dismissed) => (dismissals.push({ code, dismiss, dismissed }), soon(0)));
    }
  }
}

async function ask(fields) {
  const sending = fields && { method: "POST", body: new URLSearchParams({ token: pass, ...fields }) };
  const response = await fetch(answers, { ...sending, signal: AbortSignal.timeout(PATIENCE) });
  if (response.ok) return response.json();
  ended = [401, 403, 410].includes(response.status);
  if (response.status === 410) throw "This panel has closed, so no more answers can be saved.";
  throw ended ? "This link no longer works. Open your newest link in this browser, and anything unsaved will be sent." : response;
}

async function send(change) {
  const { code, field, value, seen } = change;
  const state = await ask({ code, [field]: value, [`seen.${field}`]: seen, device: change.device, turn: change.turn });
  const key = keyOf(change), since = unsent.get(key);
  if (since === change) unsent.delete(key);
  else if (state[code].answer[field] === value.trim()) since.seen = value.trim();
  withStore((store) => JSON.parse(store.getItem(key)).turn === change.turn && store.removeItem(key));
  show(state);
}

async function sync() {
  timer = undefined;
  if (busy || ended) return;
  busy = true;
  try {
    if (!unsent.size && !dismissals.length) show(await ask());
    let refused; // one change that the site will not take must not hold up the others
    for (const key of [...unsent.keys()]) {
      await send(unsent.get(key)).catch((error) => ([400, 413].includes(error.status) ? (refused = error) : Promise.reject(error)));
    }
    while (dismissals.length) {
      const state = await ask(dismissals[0]);
      dismissals.shift();
      show(state);
    }
    trouble = refused ? "The site cannot take one of your answers. Its reason may be too long." : "";
  } catch (error) {
    trouble = typeof error === "string" ? error : "The site cannot save your latest answers just now. This page keeps trying.";
  }
  busy = false;
  if (ended) for (const form of forms) for (const input of form.elements) input.disabled = true;
  if (!ended && (unsent.size || dismissals.length)) soon(trouble ? RETRY : PAUSE);
  report();
}

show(OPENING);
for (const form of forms) form.elements.reason.maxLength = longest;
const kept = withStore((store) => Object.keys(store).filter((key) => key.startsWith(`fairbank:${seat}:`)).map((key) => JSON.parse(store[key])));
for (const change of (kept ?? []).sort((a, b) => a.turn - b.turn)) {
  put(formOf(change.code), change.field, change.value);
  unsent.set(keyOf(change), change);
}
unsent.size ? soon(0) : report();
setInterval(() => document.hidden || soon(0), LOOK);
document.addEventListener("visibilitychange", sync);
for (const event of ["online", "focus", "focusin"]) addEventListener(event, () => soon(0));
addEventListener("beforeunload", (event) => unsent.size && !ended && event.preventDefault());
