// Renders the current result in every part of the page, and holds the selected turn.

const [CONTEXT_BEFORE, CONTEXT_AFTER] = [1, 0.5];
const ADDED_TURN_SECONDS = 1;

class Editor {
  // The span and speaker of the selected row, which is looked up again after each edit.
  #selection = null;

  constructor(data) {
    this.data = data;
    const { duration } = data.result;
    const key = `floorholder ${location.pathname} ${data.recording}`;
    this.history = new EditHistory(data.result, key);
    this.player = new Player(data.audio, duration, (time, isSeek) => this.#renderTime(time, isSeek));
    this.timeline = new Timeline(duration, data.errors, {
      onPick: (time, row) => this.playFrom(time, row),
      onMove: (row, start, end) => this.moveRow(row, start, end),
      onAdd: (time, speaker) => this.addTurn(time, speaker),
      findExportedSpeaker: (name) => this.history.findExportedSpeaker(name),
    });
    const createList = (selector, createCells, getRow) => {
      const list = new List(getElement(selector), createCells, (item) => this.playInContext(getRow(item), list, item));
      return list;
    };
    this.transcript = new List(
      getElement("#transcript"),
      (row) => this.#createTranscriptCells(row),
      (row) => this.playFrom(row.start, row),
    );
    [this.review, this.suggestions] = ["#review", "#suggestions"].map((selector) =>
      createList(selector, (row) => this.#createReviewCells(row), referToRow),
    );
    this.corrections = createList(
      "#corrections",
      (item) => this.#createCorrectionCells(item),
      ({ span, speaker }) => span && { start: span.start, end: span.end, speaker },
    );
    getElement("#words").onchange = () => this.commitWords();
    this.render();
    this.#renderTime(0);
  }

  get result() {
    return this.history.current;
  }

  get selectedRow() {
    return this.#selection && this.result.findSimilarRow(this.#selection);
  }

  get playingRow() {
    const { time } = this.player;
    return this.result.rows.findLast((row) => containsTime(row, time + 0.001));
  }

  // Calls `change`, which modifies the history. Returns false if that raised an EditError, which it shows.
  tryChange(change, selection = this.#selection) {
    try {
      change();
    } catch (error) {
      if (!(error instanceof EditError)) throw error;
      this.#renderNames();
      this.showStatus(error.message, true);
      return false;
    }
    this.#selection = selection;
    this.render();
    return true;
  }

  applyEdit(edit, selection) {
    return this.tryChange(() => this.history.apply(edit), selection);
  }

  // `speaker` is one of the result, or the name of a new one.
  assignRows(rows, speaker) {
    const target = this.#makeTarget(speaker);
    if (typeof speaker === "string") this.suggestedSpeaker = target.id;
    const references = rows.map(referToRow);
    this.applyEdit({ type: "assign", rows: references, target }, { ...references[0], speaker: target.id });
  }

  addTurn(start, speaker) {
    const [end, target] = [start + ADDED_TURN_SECONDS, this.#makeTarget(speaker)];
    this.applyEdit({ type: "add", start, end, target }, { start, end, speaker: target.id });
  }

  moveRow(row, start, end) {
    this.applyEdit({ type: "move", row: referToRow(row), start, end }, { start, end, speaker: row.speaker });
  }

  commitWords() {
    const [row, text] = [this.selectedRow, normalizeText(getElement("#words").value)];
    const oldText = row && joinWords(row.words);
    if (row && text !== normalizeText(oldText)) this.applyEdit({ type: "retype", row: referToRow(row), oldText, text });
  }

  selectRow(row) {
    this.commitWords(); // a touch does not take the focus from the field
    this.#selection = row && referToRow(row);
    this.corrections.setMark("selected", undefined);
    this.#renderSelection();
    this.transcript.scrollToItem(this.selectedRow?.id);
    this.timeline.draw();
  }

  playFrom(time, row) {
    this.player.seek(time);
    this.selectRow(row);
    this.player.play();
  }

  playInContext(span, list, item) {
    if (span) this.player.playSpans([{ start: span.start - CONTEXT_BEFORE, end: span.end + CONTEXT_AFTER }]);
    this.selectRow(item.edit?.type === "remove" ? null : span);
    list.setMark("selected", item.id);
    list.scrollToItem(item.id);
    this.#renderSelection();
  }

  playSamples(speakers) {
    this.player.playSpans(speakers.map((speaker) => selectSample(this.result, speaker)));
  }

  showStatus(message, isWarning = false) {
    Object.assign(getElement("#status"), { textContent: message, className: isWarning ? "warning" : "" });
  }

  render() {
    const { result, history, data } = this;
    this.transcript.setItems(result.rows);
    this.review.setItems(findRowsAtSpans(result, data, data.review));
    this.corrections.setItems(history.edits.map((edit) => describeEdit(result, edit)));
    getElement("#reading h2").textContent = result.segments.length ? "Transcript" : "Turns";
    getElement("#corrected").hidden = !history.edits.length;
    getElement("#save").disabled = !history.log.length;
    getElement("#undo").disabled = !history.position;
    getElement("#redo").disabled = history.position === history.log.length;
    if (!history.isSaved) this.showStatus(history.isStored ? "Not saved, but kept in this browser" : "Not saved");
    else if (history.isExported) this.showStatus("");
    else this.showStatus("The exports lack edits that are shown here. Run again with the newest corrections.", true);
    this.#renderSummary();
    this.#renderNames();
    this.#renderVoices();
    this.#renderSuggestions();
    this.#renderSelection();
    this.timeline.setResult(result);
    renderTables(result);
  }

  #makeTarget(speaker) {
    if (typeof speaker !== "string") return { id: speaker.id, name: speaker.name };
    const { speakers } = this.result;
    let number = 1;
    while (speakers.some(({ name }) => name === `new_${number}`)) number += 1;
    return { id: Math.max(-1, ...speakers.map(({ id }) => id)) + 1, name: normalizeText(speaker) || `new_${number}` };
  }

  #createTranscriptCells(row) {
    const properties = row.words.length ? { className: "text", dir: "auto" } : { className: "muted" };
    const text = joinWords(row.words) || formatSeconds(getLength(row));
    return [...this.#createTimeAndSpeakerCells(row), createElement("span", properties, text)];
  }

  #createReviewCells(row) {
    const confidence = isCorrected(row) || row.confidence === null ? "" : formatPercent(row.confidence);
    const createFigure = (text) => createElement("span", { className: "muted figure" }, text);
    return [...this.#createTimeAndSpeakerCells(row), ...[formatSeconds(getLength(row)), confidence].map(createFigure)];
  }

  #createTimeAndSpeakerCells(row) {
    const properties = isCorrected(row) ? { className: "checked", title: "Checked" } : {};
    const label = createSpeakerLabel(this.result.getSpeaker(row.speaker));
    return [createElement("time", properties, formatTime(row.start)), label];
  }

  #createCorrectionCells({ span, speaker, text }) {
    const label = speaker === null ? "" : createSpeakerLabel(this.result.getSpeaker(speaker));
    return [
      createElement("time", {}, span ? formatTime(span.start) : ""),
      createElement("span", { className: "text" }, label, ` ${text}`),
    ];
  }

  #renderTime(time, isSeek) {
    const tenths = Math.floor((time * 10) % 10);
    getElement("#clock").textContent = `${formatTime(time)}.${tenths} / ${formatTime(this.result.duration)}`;
    this.timeline.setTime(time, isSeek);
    const id = this.playingRow?.id;
    const isBeingRead = this.transcript.node.matches(":hover") && !isSeek;
    if (this.transcript.setMark("playing", id) && !isBeingRead) this.transcript.scrollToItem(id);
  }

  #renderSelection() {
    const row = (this.timeline.selectedRow = this.selectedRow);
    const details = row && ` at ${formatTime(row.start)}, ${formatSeconds(getLength(row))}`;
    const label = row && createSpeakerLabel(this.result.getSpeaker(row.speaker));
    getElement("#selection").replaceChildren(
      ...(row ? [label, details, isCorrected(row) ? ", checked" : ""] : ["Choose a turn with a click, ↑ or ↓"]),
    );
    this.transcript.setMark("selected", row?.id);
    Object.assign(getElement("#words"), { disabled: !row, value: row ? joinWords(row.words) : "" });
    for (const button of document.querySelectorAll(".needs-turn")) button.disabled = !row;
    getElement("#take-back").disabled = !row && !this.corrections.selectedItem;
    getElement("#accept").disabled = !this.suggestions.selectedItem;
  }

  // Existing fields are reused, as one of them may be getting the focus.
  #renderNames() {
    const [speakers, container] = [this.result.activeSpeakers, getElement("#names")];
    while (container.children.length > speakers.length) container.lastChild.remove();
    speakers.forEach((speaker, lane) => {
      const [swatch, input] = (container.children[lane] ?? container.appendChild(createNameField(lane))).children;
      const { id, name } = speaker;
      swatch.style.background = getColor(speaker);
      Object.assign(input, { value: name, title: name, ariaLabel: `Name of speaker ${lane + 1}` });
      input.onchange = () =>
        input.value !== name && this.applyEdit({ type: "rename", speaker: id, oldName: name, name: input.value });
    });
    getElement("#chart").style.setProperty("--letters", Math.max(9, ...speakers.map(({ name }) => name.length)));
  }

  #renderVoices() {
    const { text, isUncertain, pair } = describeSpeakerCount(this.history, this.data);
    const createSampleButton = (speaker) => {
      const button = createButton("", () => this.playSamples([speaker]), createSpeakerLabel(speaker), " ▸");
      return Object.assign(button, { tabIndex: -1 });
    };
    const joinPair = () => this.applyEdit({ type: "join", speaker: pair[1].id, target: pair[0].id });
    Object.assign(getElement("#count"), { textContent: text, className: isUncertain ? "warning" : "muted" });
    getElement("#similar").replaceChildren(
      ...(pair ? ["Most alike:", ...pair.map(createSampleButton), createButton("", joinPair, "They are one")] : []),
    );
    this.comparedSpeakers = [...new Set([...(pair ?? []), ...this.result.activeSpeakers])];
    getElement("#voices").replaceChildren(...this.comparedSpeakers.slice(pair?.length).map(createSampleButton));
  }

  #renderSuggestions() {
    const speaker = this.result.activeSpeakers.find(({ id }) => id === this.suggestedSpeaker);
    this.suggestions.setItems(speaker ? suggestTurns(this.result, this.data, speaker.id) : []);
    getElement("#suggested").hidden = !this.suggestions.items.length;
    if (speaker) getElement("#suggested h2").replaceChildren("These sound like ", createSpeakerLabel(speaker));
  }

  #renderSummary() {
    const [{ errors }, count] = [this.data, this.result.activeSpeakers.length];
    const parts = [formatTime(this.result.duration), count ? formatCount(count, "speaker") : "no speech found"];
    if (typeof errors?.der === "number") {
      const condition = `${this.history.isExported ? "" : "before your edits, "}no collar, overlap scored`;
      parts.push(`DER ${errors.der.toFixed(1)}% (${condition})`);
      const createEntry = ([kind, name]) =>
        createElement("span", {}, createSwatch(`var(--${kind})`), `${name} ${errors.percent[kind].toFixed(1)}%`);
      getElement("#legend").replaceChildren(...Object.entries(ERROR_NAMES).map(createEntry));
    }
    getElement("#scored").hidden = !errors;
    getElement("#summary").textContent = parts.join(" · ");
  }
}

function createNameField(lane) {
  const input = createElement("input", { spellcheck: false, dir: "auto", tabIndex: lane ? -1 : 0 });
  return createElement("label", {}, createSwatch(""), input, lane < 9 ? createElement("kbd", {}, lane + 1) : "");
}
