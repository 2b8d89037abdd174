// Starts the editor, and binds the commands to keys and buttons.

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

const editor = new Editor(JSON.parse(getElement("#data").textContent));
const groups = createCommands(editor);
const commands = Object.values(groups).flat();

// In a non-Latin layout, a letter key is named by its position. Punctuation may need Shift or AltGr.
function getKeyName({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  const isNonLatin = /^(?!\p{sc=Latin})\p{L}$/u.test(key) && code.startsWith("Key");
  const name = KEY_NAMES[key] ?? (isNonLatin ? code.slice(3) : key.length === 1 ? key.toUpperCase() : key);
  const isControl = ctrlKey || metaKey;
  const isShifted = shiftKey && (isControl || key.startsWith("Arrow"));
  return `${altKey ? "Alt+" : ""}${isControl ? "Ctrl+" : ""}${isShifted ? "Shift+" : ""}${name}`;
}

// In a text field, only these keys are commands. Returns the key for the commands, or null.
function handleKeyInField(event, key) {
  const field = event.target;
  if (key === "Ctrl+Space") return "Space";
  if (event.isComposing || !["Enter", "Escape", "Ctrl+S"].includes(key)) return null;
  event.preventDefault();
  if (key === "Escape") editor.render();
  editor.transcript.node.focus({ preventScroll: true });
  field.blur();
  return key;
}

window.onkeydown = (event) => {
  if (!event.key || event.target.closest("dialog") || event.target.type === "file") return;
  const key = event.target.matches("input, textarea") ? handleKeyInField(event, getKeyName(event)) : getKeyName(event);
  const command = commands.find(({ keys }) => keys.includes(key));
  if (!command) return;
  event.preventDefault();
  command.run(command.keys.indexOf(key));
};
// Space plays and pauses, so it must not also press the button that has the focus.
window.onkeyup = (event) => {
  if (event.key === " " && event.target.matches("button:not(dialog *)")) event.preventDefault();
};

for (const { id, keys, text, run } of commands.filter((command) => command.id)) {
  const button = Object.assign(
    getElement(`#${id}`),
    { onclick: () => run(0) },
    text && { title: `${text} (${keys[0]})` },
  );
  if (button.matches(".keyed")) button.append(createElement("kbd", {}, keys[0]));
}
for (const [title, group] of Object.entries(groups)) {
  const createRow = ({ keys, label, text }) => [
    createElement("dt", {}, ...(label ? [label] : keys).map((key) => createElement("kbd", {}, key))),
    createElement("dd", {}, text),
  ];
  const list = createElement("dl", {}, ...group.filter((command) => command.text).flatMap(createRow));
  getElement("#key-lists").append(createElement("div", {}, createElement("h2", {}, title), list));
}

// The unsaved history of an earlier report at this address, which does not lead to this result.
const orphanKey = `${editor.history.key} earlier`;
getElement("#orphan").hidden = !readStorage(orphanKey);
getElement("#save-orphan").onclick = () =>
  editor.tryChange(() => {
    const stored = readStorage(orphanKey);
    const history = new EditHistory({ ...stored.original, source: stored.source }, null);
    history.open(stored);
    downloadCorrections(history, editor.data.recording);
  });
getElement("#drop-orphan").onclick = () => {
  writeStorage(orphanKey, null);
  getElement("#orphan").hidden = true;
};

getElement("#corrections-file").onchange = async ({ target }) => {
  const text = await target.files[0].text();
  const { history, data } = editor;
  target.value = "";
  if (history.isSaved || confirm("Replace the edits that are not saved?"))
    editor.tryChange(() => history.open(parseHistory(text, data.recording, history.source)));
};

// The same report in another tab.
window.onstorage = ({ key, newValue }) => {
  if (key === editor.history.key && editor.history.restore(JSON.parse(newValue))) editor.render();
};
window.onbeforeunload = (event) => {
  document.activeElement.blur(); // which commits what was being typed
  if (!editor.history.isStored && !editor.history.isSaved) event.preventDefault();
};
