// The page's buttons, keys and forms, and what it shows of the session.

const { key, isAudit, accounts } = JSON.parse(byId("sample").textContent);
const WORDS = { yes: "Yes", no: "No", unsure: "Unsure" };
const SHORTCUTS = { y: "yes", n: "no", u: "unsure", z: "undo", arrowleft: "previous", arrowright: "next" };
// Nobody judges an account faster, so a second click or tap this soon is a slip.
const FASTEST_CLICK_MS = 350;

let labeller = "";
let session = null;
let shownPosition = null;
let lastClickTime = -Infinity;

function say(message) {
  byId("message").textContent = message;
  byId("message").hidden = !message;
}

function show() {
  byId("sign-in").hidden = Boolean(session);
  for (const part of document.querySelectorAll("[data-signed-in]")) part.hidden = !session;
  if (!session) return;
  showProgress();
  showAnswers();
  const { position } = session;
  byId("done").hidden = position !== null;
  byId("card").hidden = position === null;
  if (position !== null) {
    byId("place").textContent = `Account ${position + 1} of ${accounts.length} · id ${accounts[position].user}`;
    showCard(accounts[position]);
  }
  // Back to the top of the new account, and no further, so that the buttons stay under her finger.
  if (position !== shownPosition) scrollBy(0, Math.min(0, byId("tools").getBoundingClientRect().bottom));
  shownPosition = position;
}

function showProgress() {
  const count = session.answered.length;
  byId("progress").value = count;
  byId("save").disabled = !count;
  byId("resume").hidden = [null, session.position].includes(session.firstUnanswered);
  byId("status").textContent =
    `${count} of ${accounts.length} answered.` +
    (session.isStored ? "" : " This browser will not remember them, so save before you leave.");
}

function showAnswers() {
  for (const answer of Object.keys(WORDS)) {
    byId(answer).disabled = session.position === null;
    byId(answer).setAttribute("aria-pressed", session.answers.get(session.position) === answer);
  }
  byId("undo").disabled = !session.undoable;
  byId("redo").disabled = !session.undone.length;
  const [lead, change] = session.changes.length
    ? ["Last answer", session.undoable]
    : session.undoable
      ? ["Your answer", session.undoable]
      : ["Taken back", session.undone.at(-1)];
  const line = change
    ? [`${lead}: ${WORDS[change.after]} for ${change.position + 1}, `, ...nameOf(accounts[change.position])]
    : ["Your last answer will show here."];
  byId("last").replaceChildren(...line);
}

function signIn(name) {
  labeller = plainName(name);
  if (!labeller) return say("Your name needs a letter or a digit.");
  session = new Session(`hometown-labels-2-${key}-${labeller}`, accounts.length);
  byId("labeller").textContent = name.trim();
  byId("name").value = "";
  // The tab's history holds the name through a reload, and gives it to no other tab.
  history.replaceState({ key, name }, "");
  byId("criteria").open = !matchMedia("(max-width: 45rem)").matches;
}

function signOut() {
  if (!session.isStored && session.answered.length && !confirm("Unsaved answers will be lost. Go on?")) return;
  session = null;
  history.replaceState(null, "");
  byId("criteria").open = true;
}

/** Go to a number on this page, or else to an id or a handle, which an @ marks as one. */
function jump(typed) {
  const name = typed.replace(/^@/, "");
  const isNumber = /^\d+$/.test(typed) && Number(typed) >= 1 && Number(typed) <= accounts.length;
  const matches = ({ user, cell, handle }) => [user, cell].includes(name) || handle?.toLowerCase() === name.toLowerCase();
  const position = isNumber ? Number(typed) - 1 : accounts.findIndex(matches);
  if (position < 0) return say(`This page has no account ${typed}. Its numbers run from 1 to ${accounts.length}.`);
  session.goTo(position);
  byId("number").value = "";
}

function save() {
  const file = new Blob([writeLabels(session.answered, accounts, labeller)], { type: "text/csv" });
  const download = `${isAudit ? "audit" : "labels"}-${labeller}.csv`;
  element("a", { href: URL.createObjectURL(file), download }).click();
}

function load(text) {
  const { answers, labellers, elsewhere } = readLabels(text, accounts);
  const others = [...labellers].filter((name) => name !== labeller);
  if (others.length && !confirm(`These labels are by ${others.join(", ")}. Take them as your own?`)) return;
  const differing = [...answers].filter(([position, answer]) => (session.answers.get(position) ?? answer) !== answer);
  if (differing.length && !confirm(`The file differs on ${differing.length} of your answers here. Replace those?`)) {
    for (const [position] of differing) answers.delete(position);
  }
  session.record(answers);
  session.resume();
  const rest = elsewhere ? ` ${elsewhere} more are for accounts that are not on this page, so keep that file.` : "";
  say(`Loaded ${answers.size} answers.${rest}`);
}

function reset() {
  if (!confirm(`Forget every answer by ${labeller} on this page?`)) return;
  session.record(session.answered.map(([position]) => [position, undefined]));
  session.resume();
}

const ACTIONS = {
  yes: () => session.answer("yes"),
  no: () => session.answer("no"),
  unsure: () => session.answer("unsure"),
  undo: () => session.undo(),
  redo: () => session.redo(),
  previous: () => session.step(-1),
  next: () => session.step(1),
  resume: () => session.resume(),
  load: () => byId("file").click(),
  "sign-out": signOut,
  save,
  reset,
};
const CHANGES_ANSWERS = new Set([...Object.keys(WORDS), "undo", "redo"]);

function run(action) {
  say("");
  action();
  show();
}

function onClick(event) {
  const button = event.currentTarget;
  if (event.detail) {
    button.blur(); // a pointer pressed it; with the focus, Space would press it again and not scroll
    if (CHANGES_ANSWERS.has(button.id)) {
      if (event.detail > 1 || event.timeStamp - lastClickTime < FASTEST_CLICK_MS) return;
      lastClickTime = event.timeStamp;
    }
  }
  run(ACTIONS[button.id]);
}

/** The key's name or, on a keyboard with no Latin letters, that of the Latin key in its place. */
function keyName({ key: typed, code }) {
  return (/^[ -~]$|^Arrow/.test(typed) ? typed : code.replace(/^Key/, "")).toLowerCase();
}

function onKey(event) {
  if (event.repeat) {
    if (event.key === "Enter") event.preventDefault(); // each repeat would press a focused button
    return;
  }
  if (!session || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "INPUT") return;
  const action = SHORTCUTS[keyName(event)];
  if (action) run(ACTIONS[action === "undo" && event.shiftKey ? "redo" : action]);
}

function onSubmit(formId, inputId, action) {
  byId(formId).addEventListener("submit", (event) => {
    event.preventDefault();
    document.activeElement.blur();
    run(() => action(byId(inputId).value.trim()));
  });
}

async function onFile({ target }) {
  const [file] = target.files;
  try {
    load(await file.text());
  } catch (error) {
    say(`${file.name} was not loaded: ${error.message}.`);
  }
  target.value = "";
  show();
}

for (const id of Object.keys(ACTIONS)) byId(id).addEventListener("click", onClick);
onSubmit("sign-in", "name", signIn);
onSubmit("jump", "number", jump);
byId("file").addEventListener("change", onFile);
addEventListener("keydown", onKey);
addEventListener("storage", (event) => {
  if (event.key !== session?.storageKey) return;
  session.recall();
  show();
});
if (history.state?.key === key) signIn(history.state.name);
show();
