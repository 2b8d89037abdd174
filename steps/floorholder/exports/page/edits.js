// The edits, which lead from one Result to the next. They know nothing of the DOM.
//
// An edit is JSON: { type, ... }, where `type` names a public method of Draft. It refers to a row by its start, end and
// speaker, so that it can be replayed after an earlier edit was taken back, or else fails.

const MIN_TURN_SECONDS = 0.05;
// Reassigned words continue their speaker's sentence across a pause of up to this length.
const MAX_SEGMENT_PAUSE = 1;

class EditError extends Error {}

const referToRow = ({ start, end, speaker }) => ({ start, end, speaker });

function applyEdit(result, edit) {
  const draft = new Draft(result);
  draft[edit.type](edit);
  const next = new Result(draft);
  const names = next.activeSpeakers.map(({ name }) => name);
  const duplicate = names.find((name, index) => names.map(sanitizeField).indexOf(sanitizeField(name)) < index);
  if (duplicate)
    throw new EditError(`There is a “${duplicate}” already. Choose another name, or join the two speakers.`);
  return next;
}

// The fields of the next Result. Versions share lists and their items, so a method replaces them and never mutates them.
class Draft {
  #before;

  constructor(result) {
    this.#before = result;
    Object.assign(this, result);
  }

  rename({ speaker, name }) {
    if (!this.turns.some((turn) => turn.speaker === speaker)) throw new EditError("This speaker has no turn.");
    const changes = { name: validateName(name), is_named: true };
    this.speakers = this.speakers.map((other) => (other.id === speaker ? { ...other, ...changes } : other));
  }

  join({ speaker, target }) {
    const isJoined = (item) => item.speaker === speaker || item.speaker === target;
    const turns = this.turns.filter(isJoined);
    if (new Set(turns.map((turn) => turn.speaker)).size < 2) throw new EditError("Choose two speakers.");
    const { true: checked = [], false: unchecked = [] } = Object.groupBy(turns, isCorrected);
    // A negative pause joins spans that overlap, and not those that only touch.
    const mergeOverlapping = (group) =>
      bridgePauses(
        group.map((turn) => ({ ...turn, speaker: target })),
        -1e-4,
      ).map(({ parts, ...span }) => ({ ...span, confidence: getMeanConfidence(parts) }));
    this.turns = [...this.turns.filter((turn) => !isJoined(turn)), ...mergeOverlapping(unchecked)];
    for (const turn of mergeOverlapping(checked)) this.#addCheckedTurn(turn);
    const words = this.segments.filter((segment) => segment.speaker === speaker).flatMap((segment) => segment.words);
    this.#reassignWords(new Map(words.map((word) => [word, target])), true);
  }

  confirm({ row }) {
    this.#addCheckedTurn(this.#findSpokenRow(row));
  }

  uncheck({ row }) {
    const { parts } = this.#findRow(row);
    this.turns = this.turns.map((turn) => (parts.includes(turn) ? { ...turn, confidence: null } : turn));
  }

  // `target` is { id, name }. It is a new speaker if the result lacks that id.
  assign({ rows, target }) {
    const [speaker, moves] = [this.#addSpeaker(target), new Map()];
    for (const row of rows.map((reference) => this.#findRow(reference))) {
      this.#removeTurns(row);
      const { start, end } = row.parts.length ? row : this.#makeSpan(row.start, row.end, true);
      this.#addCheckedTurn({ start, end, speaker });
      if (row.speaker !== speaker) for (const word of row.words) moves.set(word, speaker);
    }
    this.#reassignWords(moves);
  }

  split({ row: reference, time }) {
    const [row, at] = [this.#findSpokenRow(reference), roundTime(time)];
    if (getDistance(row, at) > -MIN_TURN_SECONDS) throw new EditError("Move the playhead into the turn first.");
    this.#addCheckedTurn({ ...row, end: at });
    this.#addCheckedTurn({ ...row, start: at });
  }

  move({ row: reference, start, end }) {
    const [row, span] = [this.#findSpokenRow(reference), this.#makeSpan(start, end)];
    this.#removeTurns(row);
    this.#addCheckedTurn({ ...span, speaker: row.speaker });
    this.#reassignUncoveredWords([...subtractSpan(row, span), ...subtractSpan(span, row)]);
  }

  add({ start, end, target }) {
    const span = this.#makeSpan(start, end);
    this.#addCheckedTurn({ ...span, speaker: this.#addSpeaker(target) });
    this.#reassignUncoveredWords([span]);
  }

  remove({ row: reference }) {
    const row = this.#findRow(reference);
    this.#removeTurns(row);
    this.#substituteWords(new Map(row.words.map((word) => [word, []])));
  }

  retype({ row: reference, oldText, text }) {
    const row = this.#findRow(reference);
    if (joinWords(row.words) !== oldText) throw new EditError("The words of this turn have changed.");
    if (row.words.length) return this.#substituteWords(diffWords(row.words, normalizeText(text)));
    const words = spreadTokens(splitTokens(` ${normalizeText(text)}`), row, false);
    // After any segment that it overlaps, so that no sentence is split.
    const index = this.segments.findLastIndex((segment) => segment.words[0].start <= row.start) + 1;
    const confidence = row.speaker === UNKNOWN_SPEAKER.id ? null : CORRECTED_CONFIDENCE;
    if (words.length) this.segments = this.segments.toSpliced(index, 0, { speaker: row.speaker, confidence, words });
  }

  replace({ query, replacement }) {
    const { substitution, names, count } = findReplacements(this.#before, query, replacement);
    if (!count) throw new EditError(`“${query}” does not occur.`);
    this.#substituteWords(substitution);
    for (const [speaker, name] of names) this.rename({ speaker, name });
  }

  #findRow({ start, end, speaker }) {
    const rows = this.#before.rows.filter((row) => row.start === start && row.end === end);
    const row = rows.find((candidate) => candidate.speaker === speaker) ?? (rows.length === 1 && rows[0]);
    if (!row) throw new EditError("This turn no longer exists.");
    return row;
  }

  #findSpokenRow(reference) {
    const row = this.#findRow(reference);
    if (!row.parts.length) throw new EditError("Give these words a speaker first.");
    return row;
  }

  #makeSpan(start, end, extendsIfShort = false) {
    const first = Math.max(start, 0);
    const last = Math.min(extendsIfShort ? Math.max(end, first + MIN_TURN_SECONDS) : end, this.duration);
    if (!(roundTime(last - first) >= MIN_TURN_SECONDS)) throw new EditError("A turn must end after it starts.");
    return { start: roundTime(first), end: roundTime(last) };
  }

  #addSpeaker({ id, name }) {
    if (!this.speakers.some((speaker) => speaker.id === id))
      this.speakers = [...this.speakers, { id, name: validateName(name), is_named: true }];
    return id;
  }

  #removeTurns({ start, end, speaker }) {
    this.turns = this.turns.flatMap((turn) => (turn.speaker === speaker ? subtractSpan(turn, { start, end }) : [turn]));
  }

  // Nobody overlaps themselves, so it replaces the speaker's other speech in its span.
  #addCheckedTurn({ start, end, speaker }) {
    this.#removeTurns({ start, end, speaker });
    this.turns.push({ start, end, speaker, confidence: CORRECTED_CONFIDENCE });
  }

  // A word in `spans` that its speaker's turns do not cover goes to a turn that does.
  #reassignUncoveredWords(spans) {
    const moves = new Map();
    const turns = new Result(this).rows.filter(
      (row) => row.parts.length && spans.some((span) => getOverlap(span, row)),
    );
    for (const { speaker, words } of this.segments)
      for (const word of words.filter((each) => spans.some((span) => containsTime(span, getMidpoint(each))))) {
        const covering = turns.filter((turn) => containsTime(turn, getMidpoint(word))).map((turn) => turn.speaker);
        if (covering.length && !covering.includes(speaker)) moves.set(word, covering[0]);
      }
    this.#reassignWords(moves);
  }

  // `moves` maps words to their new speakers. Segments are split and merged only beside those words.
  #reassignWords(moves, retainsConfidence = false) {
    const pieces = this.segments.flatMap((segment) => {
      if (!segment.words.some((word) => moves.has(word))) return [segment];
      const parts = [];
      for (const word of segment.words) {
        const speaker = moves.get(word) ?? segment.speaker;
        const confidence = moves.has(word) && !retainsConfidence ? CORRECTED_CONFIDENCE : segment.confidence;
        if (parts.at(-1)?.speaker !== speaker) parts.push({ speaker, confidence, words: [] });
        parts.at(-1).words.push(word);
      }
      return parts;
    });
    this.segments = [];
    for (const piece of pieces) {
      const previous = this.segments.at(-1);
      const [last, first] = [previous?.words.at(-1), piece.words[0]];
      const continuesSentence =
        previous?.speaker === piece.speaker &&
        moves.has(last) !== moves.has(first) &&
        !SENTENCE_END.test(last.text) &&
        last.start <= first.start &&
        first.start - last.end <= MAX_SEGMENT_PAUSE;
      if (continuesSentence) this.segments.splice(-1, 1, { ...previous, words: [...previous.words, ...piece.words] });
      else this.segments.push(piece);
    }
  }

  #substituteWords(substitution) {
    this.segments = this.segments.flatMap((segment) => {
      if (!segment.words.some((word) => substitution.has(word))) return [segment];
      const words = segment.words.flatMap((word) => substitution.get(word) ?? [word]);
      return words.length ? [{ ...segment, words }] : [];
    });
  }
}

function validateName(typed) {
  const name = normalizeText(typed);
  if (!name) throw new EditError("A speaker needs a name.");
  if (name === UNKNOWN_SPEAKER.name || name.startsWith(";;")) throw new EditError(`“${name}” cannot be a name.`);
  return name;
}

// In the speakers' names, in the whole transcript, and in each speaker's words, as another's may split a phrase.
function findReplacements(result, typedQuery, typedReplacement) {
  const [query, replacement] = [typedQuery.normalize(), typedReplacement].map(normalizeText);
  const [substitution, names] = [new Map(), new Map()];
  if (!query) return { substitution, names, count: 0 };
  const pattern = makeSearchPattern(query);
  const groups = [result.segments, ...Map.groupBy(result.segments, (segment) => segment.speaker).values()];
  const streams = groups.map((segments) => segments.flatMap((segment) => segment.words));
  const count = sum(streams.map((words) => substituteMatches(substitution, words, pattern, replacement)));
  for (const { id, name } of result.activeSpeakers)
    if (name.match(pattern)) names.set(id, name.replace(pattern, () => replacement).trim() || `speaker ${id + 1}`);
  return { substitution, names, count: count + names.size };
}
