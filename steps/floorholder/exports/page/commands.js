// All that the user can do, each with its keys. The buttons and the list of keys are made from this.

function createCommands(editor) {
  const { player, timeline, history, data } = editor;
  const seek = (seconds) => player.seek(player.time + seconds);
  const getSign = (index) => (index ? 1 : -1);
  // With no turn selected, a command applies to the one under the playhead.
  const withRow = (run) => (index) => {
    const row = editor.selectedRow ?? editor.playingRow;
    if (!row) return editor.showStatus("Choose a turn first.", true);
    if (!editor.selectedRow) editor.selectRow(row);
    run(row, index);
  };
  const withSpeaker = (run) =>
    withRow((row) => {
      if (row.parts.length) run(editor.result.getSpeaker(row.speaker));
      else editor.showStatus("Give these words a speaker first.", true);
    });
  const focusField = (field) => {
    field.focus();
    if (field.type === "text") field.select();
  };

  function pickAdjacent(steps) {
    const lists = [editor.review, editor.suggestions, editor.corrections];
    const focused = lists.find(({ node }) => node === document.activeElement);
    if (focused) return focused.pickAdjacent(steps);
    const { rows } = editor.result;
    const next = rows.findIndex((row) => row.end > player.time);
    editor.transcript.pickAdjacent(steps, next < 0 ? rows.length - 1 : Math.max(next - (steps < 0), 0));
  }

  function splitRow() {
    const { time } = player;
    const row = [editor.selectedRow, editor.playingRow].find((candidate) => candidate && containsTime(candidate, time));
    if (!row) editor.showStatus("Move the playhead into a turn first.", true);
    else editor.applyEdit({ type: "split", row: referToRow(row), time }, { ...referToRow(row), start: time });
  }

  // The review list continues from the position that the turn had in it.
  function removeRow(row) {
    const { review } = editor;
    const index = review.items.indexOf(review.selectedItem);
    if (index >= 0 && !compareTimes(review.selectedItem, row)) review.setMark("selected", review.items[index - 1]?.id);
    editor.applyEdit({ type: "remove", row: referToRow(row) }, null);
  }

  // The selected correction, or else the last one of the selected turn.
  function takeBack() {
    const { corrections, selectedRow: row } = editor;
    const isOfRow = ({ span, speaker }) => row && span && speaker === row.speaker && getOverlap(span, row);
    const item = corrections.selectedItem ?? corrections.items.findLast(isOfRow);
    corrections.setMark("selected", undefined);
    if (item) editor.tryChange(() => history.takeBack(item.edit));
    else if (row && isCorrected(row) && editor.applyEdit({ type: "uncheck", row: referToRow(row) }))
      editor.showStatus("Unchecked. To restore what it was before, open the corrections that you saved.");
  }

  function acceptSuggestions(rows) {
    const { suggestions } = editor;
    const index = suggestions.items.indexOf(rows[0]);
    if (index < 0) return;
    editor.assignRows(rows, editor.result.getSpeaker(editor.suggestedSpeaker));
    suggestions.pickAdjacent(0, index);
  }

  function dismissSuggestions() {
    editor.suggestedSpeaker = null;
    editor.render();
  }

  function saveCorrections() {
    history.markSaved();
    downloadCorrections(history, data.recording);
    // The page cannot know the file's name: a browser numbers a second download.
    editor.showStatus("Saved. Run again with --corrections and your download directory; the newest file there counts.");
  }

  const getSpeakers = () => editor.result.activeSpeakers;
  const confirmRow = (row) => editor.applyEdit({ type: "confirm", row: referToRow(row) });
  const assignRow = (row) =>
    askForSpeaker("Whose turn is this?", getSpeakers(), true, (speaker) => editor.assignRows([row], speaker));
  const assignToLane = (row, lane) => getSpeakers()[lane] && editor.assignRows([row], getSpeakers()[lane]);
  const addTurn = (time) =>
    askForSpeaker("Who was missed here?", getSpeakers(), true, (speaker) => editor.addTurn(time, speaker));
  const joinSpeaker = ({ id, name }) => {
    const others = getSpeakers().filter((other) => other.id !== id);
    const join = (target) => editor.applyEdit({ type: "join", speaker: id, target: target.id });
    askForSpeaker(`${name} is the same person as`, others, false, join);
  };
  const renameSpeaker = (speaker) =>
    focusField(getElement("#names").children[getSpeakers().indexOf(speaker)].querySelector("input"));
  const saveAs = (kind, format) => () =>
    downloadFile(`${data.recording}.corrected.${kind}`, format(editor.result, kind));

  // `run` gets the index of the key. `id` is of the command's button, which shows its first key.
  return {
    Listen: [
      { id: "play", keys: ["Space"], text: "Play or pause; Ctrl+Space while typing", run: () => player.toggle() },
      { keys: ["←", "→"], text: "Back or on by a second", run: (n) => seek(getSign(n)) },
      { keys: ["Shift+←", "Shift+→"], text: "By ten seconds", run: (n) => seek(10 * getSign(n)) },
      { keys: [",", "."], text: "By a tenth of a second", run: (n) => seek(0.1 * getSign(n)) },
      { keys: ["Shift+↑", "Shift+↓"], text: "By five minutes", run: (n) => seek(300 * getSign(n)) },
      { keys: ["Home", "End"], text: "To the start or the end", run: (n) => player.seek(n * data.result.duration) },
      {
        keys: ["↑", "↓"],
        text: "The turn before or after, or the row in a list that has the focus",
        run: (n) => pickAdjacent(getSign(n)),
      },
      {
        id: "next",
        keys: ["N", "P"],
        text: "The next or the previous turn to review",
        run: (n) => editor.review.pickAdjacent(-getSign(n)),
      },
      {
        keys: ["L"],
        text: "Listen to the turn again",
        run: withRow((row) => editor.playInContext(row, editor.transcript, row)),
      },
      {
        id: "compare",
        keys: ["V"],
        text: "A sample of each voice",
        run: () => editor.playSamples(editor.comparedSpeakers),
      },
      { keys: ["<", ">"], text: "Slower or faster", run: (n) => player.changeSpeed(getSign(n)) },
      { id: "zoom-in", keys: ["+", "="], text: "Zoom in", run: () => timeline.zoom(1 / 2) },
      { id: "zoom-out", keys: ["-"], text: "Zoom out", run: () => timeline.zoom(2) },
      { id: "zoom-all", keys: ["0"], text: "Show it all", run: () => timeline.setView(0, timeline.duration) },
    ],
    Correct: [
      { id: "confirm", keys: ["C"], text: "The turn is right", run: withRow(confirmRow) },
      { keys: [..."123456789"], label: "1 to 9", text: "It is that speaker's", run: withRow(assignToLane) },
      { id: "assign", keys: ["A"], text: "It is someone else's, or someone new", run: withRow(assignRow) },
      { id: "split", keys: ["S"], text: "Split it at the playhead", run: splitRow },
      {
        id: "start",
        keys: ["I"],
        text: "It starts at the playhead; or drag its edge",
        run: withRow((row) => editor.moveRow(row, player.time, row.end)),
      },
      {
        id: "end",
        keys: ["O"],
        text: "It ends at the playhead",
        run: withRow((row) => editor.moveRow(row, row.start, player.time)),
      },
      { id: "remove", keys: ["Delete", "Backspace"], text: "It is not spoken", run: withRow(removeRow) },
      {
        id: "add",
        keys: ["M"],
        text: "Somebody was missed here; or double-click their lane",
        run: () => addTurn(player.time),
      },
      {
        keys: ["E"],
        text: "Edit its words; Enter keeps them, Esc does not",
        run: withRow(() => focusField(getElement("#words"))),
      },
      { keys: ["R"], text: "Rename its speaker", run: withSpeaker(renameSpeaker) },
      { id: "join", keys: ["J"], text: "Its speaker and another are one person", run: withSpeaker(joinSpeaker) },
      { id: "replace", keys: ["F"], text: "Find and replace everywhere", run: () => askForReplacement(editor) },
      {
        id: "accept",
        keys: ["Y"],
        text: "Accept the chosen suggestion",
        run: () => acceptSuggestions([editor.suggestions.selectedItem]),
      },
      { id: "accept-all", keys: [], run: () => acceptSuggestions(editor.suggestions.items) },
      { id: "dismiss", keys: [], run: dismissSuggestions },
      { id: "take-back", keys: ["U"], text: "Take back the chosen correction", run: takeBack },
    ],
    Save: [
      { id: "undo", keys: ["Ctrl+Z"], text: "Undo", run: () => editor.tryChange(() => history.step(-1)) },
      {
        id: "redo",
        keys: ["Ctrl+Y", "Ctrl+Shift+Z"],
        text: "Redo",
        run: () => editor.tryChange(() => history.step(1)),
      },
      { id: "save", keys: ["Ctrl+S"], text: "Save the corrections", run: saveCorrections },
      { id: "open", keys: [], run: () => getElement("#corrections-file").click() },
      { id: "save-txt", keys: [], run: saveAs("txt", formatText) },
      { id: "save-srt", keys: [], run: saveAs("srt", formatSubtitles) },
      { id: "save-vtt", keys: [], run: saveAs("vtt", formatSubtitles) },
      { id: "help", keys: ["?"], text: "These keys", run: () => getElement("#keys").showModal() },
    ],
  };
}

function downloadCorrections(history, recording) {
  downloadFile(`${recording}.corrections.rttm`, formatCorrections(history, recording));
}

// The focus must leave it, or the next key could still go to the closed dialog.
function closeDialog(dialog) {
  document.activeElement.blur();
  dialog.close();
}

function askForReplacement(editor) {
  const [dialog, form, query, replacement] = ["#replacing", "#replace-form", "#query", "#replacement"].map(getElement);
  form.oninput = () => {
    const { count } = findReplacements(editor.result, query.value, replacement.value);
    getElement("#match-count").textContent = query.value ? formatCount(count, "occurrence") : "";
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    closeDialog(dialog);
    editor.applyEdit({ type: "replace", query: query.value, replacement: replacement.value });
  };
  query.value = "";
  form.oninput();
  dialog.showModal();
}

// `onAnswer` gets one of `speakers`, or the name of a new speaker.
function askForSpeaker(question, speakers, allowsNew, onAnswer) {
  const [dialog, name] = [getElement("#who"), getElement("#new-name")];
  const submit = (speaker) => {
    closeDialog(dialog);
    onAnswer(speaker);
  };
  const buttons = speakers.map((speaker, n) =>
    createButton(n < 9 && `${n + 1}`, () => submit(speaker), createSpeakerLabel(speaker)),
  );
  getElement("#who h2").textContent = question;
  getElement("#people").replaceChildren(...buttons);
  getElement("#someone-new").hidden = !allowsNew;
  getElement("#someone-new").onsubmit = (event) => {
    event.preventDefault();
    submit(name.value);
  };
  dialog.onkeydown = (event) => {
    const stops = [...buttons, name];
    const steps = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (steps) stops[stops.indexOf(event.target) + steps]?.focus();
    else if (event.target === name || !/^\d$/.test(event.key)) return;
    else if (event.key === "0") name.focus();
    else buttons[event.key - 1]?.click();
    event.preventDefault();
  };
  name.value = "";
  dialog.showModal();
}
