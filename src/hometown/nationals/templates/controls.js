// The page's buttons, keys and forms, and what it shows of the session.

const { key, purpose, accounts } = JSON.parse(byId("sample").textContent);
const WORDS = { yes: "Yes", no: "No", unsure: "Unsure" };
const SHORTCUTS = { y: "yes", n: "no", u: "unsure", z: "undo", arrowleft: "previous", arrowright: "next" };
// Nobody judges an account faster, so a second answer this soon is a slip, by key, click or tap.
const FASTEST_ACT_MS = 350;
const STORAGE_PREFIX = `hometown-labels-2-${key}-`;

let labeller = "";
let session = null;
let shownPosition = null;
let lastChange = { name: "", time: -Infinity };

function say(message) {
  byId("message").textContent = message;
  byId("message").hidden = !message;
}

function show() {
  byId("sign-in").hidden = Boolean(session);
  for (const part of document.querySelectorAll("[data-signed-in]")) part.hidden = !session;
  if (!session) return showNamesInUse();
  showProgress();
  showAnswers();
  const { position } = session;
  byId("done").hidden = position !== null;
  byId("card").hidden = position === null;
  if (position !== null) {
    byId("place").textContent = `Account ${position + 1} of ${accounts.length} · id ${accounts[position].user}`;
    showCard(accounts[position]);
  }
  if (position !== shownPosition) bringIntoView(byId(position === null ? "done" : "who"));
  shownPosition = position;
}

/** Scroll no more than it takes to show a heading, so that the buttons stay under her finger. */
function bringIntoView(heading) {
  if (isNarrow()) byId("criteria").open = false;
  const toTopOfBar = byId("tools").getBoundingClientRect().bottom;
  if (toTopOfBar < 0 || heading.getBoundingClientRect().bottom > innerHeight) scrollBy(0, toTopOfBar);
}

const isNarrow = () => matchMedia("(max-width: 45rem)").matches;

function showNamesInUse() {
  const buttons = namesInUse(STORAGE_PREFIX).map((name) =>
    element("button", { type: "button", onclick: () => run(() => signIn(name)) }, isolated(name)),
  );
  byId("names").hidden = !buttons.length;
  byId("names").replaceChildren("Or go on as", ...buttons);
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
  if (!labeller) return askAgain("name", "Your name needs a letter or a digit.");
  session = new Session(STORAGE_PREFIX + labeller, accounts.length);
  const others = namesInUse(STORAGE_PREFIX);
  if (others.length && !others.includes(labeller)) {
    say(`${name} is a new name here. To go on as ${others.join(" or ")}, choose “Not you?”.`);
  }
  byId("labeller").textContent = name.trim();
  byId("name").value = "";
  // The tab's history holds the name through a reload, and gives it to no other tab.
  history.replaceState({ key, name }, "");
  byId("criteria").open = !isNarrow();
}

/** Keep the cursor in a box whose entry failed. Outside it, the letters of a second try would be answers. */
function askAgain(inputId, message) {
  say(message);
  byId(inputId).focus();
  byId(inputId).select();
}

function signOut() {
  if (!session.isStored && session.answered.length && !confirm("Unsaved answers will be lost. Go on?")) return;
  session = null;
  history.replaceState(null, "");
  byId("criteria").open = true;
}

/** Go to a number on this page, or else to an id or a handle, which an @ marks as one. */
function jump(typed) {
  const name = withoutAt(typed);
  const isNumber = /^\d+$/.test(typed) && Number(typed) >= 1 && Number(typed) <= accounts.length;
  const position = isNumber ? Number(typed) - 1 : positionOf(name);
  if (position < 0) {
    return askAgain("number", `This page has no account ${typed}. Its numbers run from 1 to ${accounts.length}.`);
  }
  session.goTo(position);
  byId("number").value = "";
}

/** An id as it is written comes before an id or a handle in another letter case. */
function positionOf(name) {
  const exact = accounts.findIndex(({ user, cell }) => [withoutAt(user), cell].includes(name));
  const isAlike = (other) => other && withoutAt(other).toLowerCase() === name.toLowerCase();
  return exact < 0 ? accounts.findIndex(({ user, handle }) => [user, handle].some(isAlike)) : exact;
}

function save() {
  const file = new Blob([writeLabels(session.answered, accounts, labeller, purpose)], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: `${purpose}-${labeller}.csv` }).click();
}

function load(text) {
  const { answers, labellers, elsewhere, isDoubtful } = readLabels(text, accounts, purpose);
  const doubt = "This file is from another page, and does not say whether that was an audit. Load it all the same?";
  if (isDoubtful && !confirm(doubt)) return;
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

function run(action) {
  say("");
  action();
  show();
}

/** Whether an act is a hand's stutter: an answer on the heels of another, or a double click. */
function isSlip(name, { detail: clicks, timeStamp }) {
  const isSoon = timeStamp - lastChange.time < FASTEST_ACT_MS;
  if (name in WORDS) return clicks > 1 || (isSoon && lastChange.name in WORDS);
  return clicks > 0 && isSoon && name === lastChange.name;
}

function act(name, event) {
  if (isSlip(name, event)) return;
  if (name in WORDS || ["undo", "redo"].includes(name)) lastChange = { name, time: event.timeStamp };
  run(ACTIONS[name]);
}

function onClick(event) {
  // After a pointer's press the button gives up the focus, or Space would press it again and not scroll.
  if (event.detail) event.currentTarget.blur();
  act(event.currentTarget.id, event);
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
  if (event.key === "Escape") event.target.blur?.();
  if (!session || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "INPUT") return;
  const name = SHORTCUTS[keyName(event)];
  if (name) act(name === "undo" && event.shiftKey ? "redo" : name, event);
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
